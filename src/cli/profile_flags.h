#pragma once

#include "cli/command.h"
#include "core/suite.h"

namespace trainmark {

/// The flags of a command whose steps are measured from inside.
[[nodiscard]] Flags profile_flags();

/// That one alone, for `run`, which has the others already.
[[nodiscard]] Flag trace_flag(const std::string& group);

/// Throws InputError for a --trace that cannot be written.
[[nodiscard]] Observation read_observation(const Arguments& arguments);

}  // namespace trainmark
