#pragma once

#include <functional>
#include <map>

#include "base/json_fwd.h"
#include "core/outcome.h"
#include "core/suite.h"
#include "os/files.h"

namespace trainmark {

/// The folder through which an attempt's observers report and get their orders. docs/observer.md
/// describes its files.
class ObserverFolder {
 public:
  /// Makes it inside the attempt's folder, and unpacks the observer where every node can read it.
  explicit ObserverFolder(const Path& attempt);

  [[nodiscard]] const Path& path() const { return folder_; }

  /// What makes every Python of the command load the observer.
  [[nodiscard]] Properties variables(const Workload& workload,
                                     const Properties& of_commit = {}) const;

  /// Gives each event that is new, with the name of the process that wrote it.
  void read(const std::function<void(const std::string& process, const Json& event)>& take);

  /// Has every rank halt at that step. With `trace_at`, rank 0 traces the steps between.
  void order_halt(int64_t stop_at, std::optional<int64_t> trace_at, const Path& trace_file) const;

  /// Has every rank record the step after that one, and then halt.
  void order_record(int64_t after) const;

  /// Before the command starts: has the observer judge its memory on the emulator.
  void order_emulation(std::optional<int64_t> steps, Seconds read_ahead, int64_t devices) const;

  /// Where an emulated script stopped, as in "train.py:40 (in modeling.py:7)"; empty if unknown.
  [[nodiscard]] std::string last_place() const;

  /// For a command that ended without a step: how far it came, and what to try.
  [[nodiscard]] Failure why_no_step() const;

 private:
  Path folder_;
  Path observer_;
  std::map<std::string, std::streamoff> read_up_to_;
};

}  // namespace trainmark
