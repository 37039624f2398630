#pragma once

#include <memory>

#include "launch/launcher.h"
#include "report/formats/table.h"
#include "workload/placement.h"

namespace trainmark {

// The one place that knows which launchers there are.

/// What was typed for this invocation alone, and is not stored with the run.
struct LaunchOptions {
  bool echo = false;  ///< Copies the trials' output to standard error.
  Properties typed;   ///< The launcher's own flags, laid over those that the run has stored.
};

/// Throws InputError for a wrong option.
[[nodiscard]] std::unique_ptr<Launcher> make_launcher(const Settings& settings,
                                                      const LaunchOptions& options);

/// For an agent inside one of that launcher's jobs.
[[nodiscard]] std::unique_ptr<Placement> make_placement(const LauncherChoice& launcher);

/// The run's jobs that a scheduler still has, with their states; empty for a local run.
[[nodiscard]] Table queued_jobs(const RunFolder& folder);

/// Throws InputError if a scheduler still has jobs of the run.
void check_no_jobs_queued(const RunFolder& folder);

/// Stops a stored run, and returns a line that says what happened. Throws Error.
[[nodiscard]] std::string cancel_run(const RunFolder& folder);

}  // namespace trainmark
