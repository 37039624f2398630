#pragma once

#include <map>

#include "workload/checkouts.h"
#include "workload/command/command_runner.h"
#include "workload/script/emulated_runner.h"
#include "workload/script/script_match.h"
#include "workload/script/script_runner.h"
#include "workload/torch/torch_runner.h"

namespace trainmark {

/// Runs one attempt after another on this node. It does what every kind of workload needs, such as
/// logs, time limits and watching the devices, and leaves the rest to that kind's Runner.
class Executor {
 public:
  /// The placement must outlive it.
  Executor(const Placement& placement, ProgressSink progress)
      : placement_(placement), progress_(std::move(progress)) {}

  struct Options {
    Echo* echo = nullptr;  ///< Gets a copy of the output.
    int restarts = 0;      ///< How often StartAgain has been thrown for this proposal.
  };

  /// Gives the attempt, which has its folder, its outcome and metrics. Throws StartAgain.
  void execute(const Suite& suite, const Proposal& proposal, Options options, Attempt& attempt);

  /// Deletes what the attempts of a job shared: checkouts of commits, and exported models.
  static void clean_up(const Path& job);

  [[nodiscard]] WorkerParent& worker_parent() { return torch_.parent(); }

 private:
  Runner& runner_for(const Suite& suite, const Attempt& attempt);
  /// False if the attempt has failed, as its commit cannot be checked out or built.
  bool prepare_commit(const Suite& suite, Options options, Attempt& attempt);
  const Extractor& extractor_of(const Suite& suite, size_t workload);

  const Placement& placement_;
  ProgressSink progress_;
  CommandRunner command_;
  ScriptRunner script_;
  ScriptMatchRunner script_match_;
  EmulatedScriptRunner emulated_script_;
  TorchRunner torch_;
  Sampler sampler_;
  Checkouts checkouts_;
  std::map<size_t, Extractor> extractors_;
};

}  // namespace trainmark
