#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/run.h"
#include "os/files.h"

namespace trainmark {

/// A job's part of a run folder. Only that job's agent writes it, or the engine while none runs.
class JobFolder {
 public:
  explicit JobFolder(Path path) : path_(std::move(path)) {}

  [[nodiscard]] const Path& path() const { return path_; }

  /// The file that the job's agent holds locked.
  [[nodiscard]] Path lock_file() const;

  /// In the order run. A folder without a whole result file is an attempt that never ended.
  [[nodiscard]] std::vector<Attempt> finished_attempts() const;

  /// The names of all attempt folders in the order run, and the result in one, if it has ended.
  [[nodiscard]] std::vector<std::string> attempt_names() const;
  [[nodiscard]] std::optional<Attempt> read_attempt(const std::string& name) const;

  /// Makes a folder that no attempt has had, for logs.
  [[nodiscard]] Path begin_attempt();

  /// Writes the result into `attempt.folder`, atomically and last.
  static void record(const Attempt& attempt);

  /// Takes an attempt out of the results, to be tried again. Its logs stay.
  static void set_aside(const Attempt& attempt);
  [[nodiscard]] bool was_set_aside(const std::string& name) const;

  /// Sets aside the results that are damaged. Returns whether any attempt lacks its result.
  [[nodiscard]] bool set_damage_aside() const;

  /// Says that the job's planner is done.
  void conclude(const std::vector<Finding>& findings) const;
  void reopen() const;
  /// Nothing until the job is done.
  [[nodiscard]] std::optional<std::vector<Finding>> findings() const;

  /// The environment of the node that ran the job, where that is not the run's own machine.
  void record_environment(const Properties& environment) const;
  [[nodiscard]] Properties environment() const;

 private:
  Path path_;
  size_t last_number_ = 0;
};

/// What a run is to do. Written once, before anything runs.
struct RunPlan {
  RunInfo info;
  Suite suite;
  std::vector<Job> jobs;
  std::string store;  ///< The store's path when the run was made. Empty in imports and older runs.
};

/// One run's folder, which is the truth about it. See docs/store.md.
class RunFolder {
 public:
  explicit RunFolder(Path path) : path_(std::move(path)) {}

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] std::string id() const { return path_.filename(); }
  [[nodiscard]] JobFolder job(size_t id) const;

  /// False for a folder whose maker was killed before it wrote anything, or that is discarded.
  /// True where its plan is lost or cannot be read, so that reading it says so.
  [[nodiscard]] bool has_plan() const;
  void write_plan(const RunPlan& plan) const;
  /// Throws Error if it is damaged.
  [[nodiscard]] RunPlan read_plan() const;

  /// Atomically takes the plan away, so that the folder no longer counts as a run, and marks it for
  /// `Store::remove` to delete. `write_plan` takes the mark away.
  void discard() const;
  [[nodiscard]] bool is_discarded() const;
  /// Deletes all that it holds but that mark.
  void clear() const;

  /// Notes that the run's working directory has moved there, or with nothing that it has not moved.
  /// `read_plan` then gives the new paths.
  void record_move(const std::optional<Path>& directory) const;

  /// The plan with all finished attempts and findings.
  [[nodiscard]] Run read() const;

  /// The file that the run's engine holds locked.
  [[nodiscard]] Path lock_file() const;

  /// Makes this process the run's one engine while the descriptor lives. Throws InputError if it
  /// has another.
  [[nodiscard]] Descriptor own() const;

  /// Changes whenever an engine takes the run, so that the index can tell that it is behind.
  [[nodiscard]] std::string stamp() const;

 private:
  Path path_;
};

}  // namespace trainmark
