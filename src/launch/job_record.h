#pragma once

#include <set>

#include "launch/job_end.h"
#include "store/run_folder.h"

namespace trainmark {

/// A job's folder as a launcher sees it. It is written here only while no agent has it.
class JobRecord {
 public:
  /// The suite and the job must outlive it.
  JobRecord(const Suite& suite, const Job& job, JobFolder folder);

  /// The attempts that have finished since the last call, or since construction.
  [[nodiscard]] std::vector<Attempt> news();

  [[nodiscard]] size_t attempt_count() const { return folder_.attempt_names().size(); }

  /// The agent has concluded it, and every attempt that led there can be seen.
  [[nodiscard]] bool is_complete() const;

  /// Whether an attempt after the first `earlier` ones has a result.
  [[nodiscard]] bool has_measured(size_t earlier) const;
  /// Whether one of those had a result until --retry-failed set it aside.
  [[nodiscard]] bool has_set_aside(size_t earlier) const;

  /// Gives the job's end to the attempt that was under way after the first `earlier` ones. If none
  /// had begun, it goes to every trial that has no attempt yet.
  void record(const JobEnd& ending, size_t earlier);

  /// Stores the verdicts that need no allocation. Concludes the job, and returns true, if that
  /// leaves nothing to run.
  bool try_to_conclude();

 private:
  void store(Attempt attempt, const JobEnd& ending, const Path& folder);

  const Suite& suite_;
  const Job& job_;
  JobFolder folder_;
  std::set<std::string> seen_;
};

}  // namespace trainmark
