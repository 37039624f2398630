#pragma once

#include "core/attempt.h"
#include "core/suite.h"
#include "os/process.h"
#include "probe/telemetry.h"

namespace trainmark {

/// Whether a model's ranks lie on several nodes. They are then started by `place_worker`'s words,
/// and rank 0 connects to the agent's socket.
[[nodiscard]] bool spans_nodes(const Settings& settings);

/// Turns {python, start.py, "attempt", "--channel", PATH} into what starts it on every node.
void place_worker(const Settings& settings, const Attempt& attempt, Program& program);

/// The variables that tell a command where it runs. They can be used as $NAME in it.
[[nodiscard]] Properties placement_variables(const Settings& settings, const Trial& trial);

/// Turns a command into what starts it where it belongs.
void place_command(const Settings& settings, const Attempt& attempt, Program& program);

/// What the devices of all the attempt's nodes said, given what the agent's `own` sampler saw.
[[nodiscard]] Telemetry placed_telemetry(const Settings& settings, const Attempt& attempt,
                                         Telemetry own);

}  // namespace trainmark
