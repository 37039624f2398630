#pragma once

#include <memory>

#include "workload/runner.h"

namespace trainmark {

/// What {output_dir} becomes; empty where the command does not have it.
[[nodiscard]] std::string output_dir_of(const AttemptContext& context, const Attempt& attempt);

/// Starts the trial's command under the context's watch, with `variables` laid over its own. If it
/// cannot start, fails the attempt and returns null.
[[nodiscard]] std::unique_ptr<Process> start_command(const AttemptContext& context,
                                                     Attempt& attempt,
                                                     const Properties& variables = {});

}  // namespace trainmark
