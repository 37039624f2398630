#pragma once

#include <functional>
#include <memory>

#include "agent/event.h"
#include "plan/planner.h"
#include "store/run_folder.h"
#include "workload/executor.h"

namespace trainmark {

/// Runs jobs on the node that it is on, with nobody watching. All its process's descendants are
/// taken to be its own, so a process has one.
class Agent {
 public:
  using Observer = std::function<void(const Event&)>;

  /// The placement must outlive it.
  Agent(const Placement& placement, Observer observer);
  ~Agent();

  /// Replays the job's finished attempts into its planner and runs the rest, each into a folder of
  /// its own. With `echo` their output is copied to standard error. Throws Interrupted, or Error
  /// if the folder cannot be written.
  void run(const Suite& suite, const Job& job, JobFolder folder, bool echo);

  [[nodiscard]] WorkerParent& worker_parent() { return executor_.worker_parent(); }

 private:
  Attempt attempt(const Suite& suite, const Proposal& proposal, JobFolder& folder);
  void tell(Event::Kind kind, std::string text);

  Observer observer_;
  Executor executor_;
  size_t job_ = 0;
  size_t remaining_ = 0;
  Echo echo_;
  bool echoes_ = false;
  bool knows_secrets_ = false;  ///< Learned once, as all its jobs are of one run.
};

}  // namespace trainmark
