#pragma once

#include <memory>

#include "launch/launcher.h"

namespace trainmark {

/// Runs jobs on this machine, in an agent process for each of `settings.jobs` disjoint shares of
/// it. With `echo` the trials' output is copied to standard error.
[[nodiscard]] std::unique_ptr<Launcher> make_local_launcher(const Settings& settings, bool echo);

/// Tells the run's engine to stop; false if it has none. Throws Error if that is out of reach.
[[nodiscard]] bool cancel_local_run(const RunFolder& folder);

}  // namespace trainmark
