#pragma once

#include <vector>

#include "core/suite.h"
#include "workload/watch.h"

namespace trainmark {

/// Runs the command of `attempt.trial` to its end and reads its metrics. `spared` are the agent's
/// other children. Returns the process's peak resident size, where the kernel tells it.
[[nodiscard]] std::optional<Bytes> run_command(const Suite& suite, Watch& watch,
                                               const std::vector<pid_t>& spared, Attempt& attempt);

}  // namespace trainmark
