#pragma once

#include <functional>

#include "plan/planner.h"
#include "workload/placement.h"
#include "workload/watch.h"

namespace trainmark {

/// Where a runner reports its progress.
struct ProgressSink {
  std::function<void(const std::string&)> status;  ///< How far the attempt is.
  std::function<void(const std::string&)> notice;  ///< A line that the user should see.
};

/// What a runner works with during one attempt.
struct AttemptContext {
  const Suite& suite;
  const Proposal& proposal;
  const Placement& placement;
  Watch& watch;
  Sampler& sampler;  ///< Begun already.
  const ProgressSink& progress;
  std::vector<pid_t> spared;  ///< The agent's own processes, which outlive the attempt.
  int restarts = 0;           ///< How often this attempt has had to start again.
  Path job;                   ///< The folder of its job.

  [[nodiscard]] const Workload& workload() const {
    return suite.workloads.at(proposal.attempt.trial.workload);
  }
};

/// Runs the attempts of one kind of workload.
class Runner {
 public:
  virtual ~Runner() = default;

  /// The devices to watch during the attempt. A user's program may use any that it can see.
  [[nodiscard]] virtual DeviceUse devices(const Attempt& /*attempt*/) const { return {}; }

  /// Runs the attempt to its end, gives it its outcome and metrics, and finishes the sampler.
  /// Returns what the devices said; nothing for an attempt that did not use them. Throws
  /// StartAgain.
  virtual std::optional<Telemetry> run(const AttemptContext& context, Attempt& attempt) = 0;
};

}  // namespace trainmark
