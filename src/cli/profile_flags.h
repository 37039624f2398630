#pragma once

#include "cli/command.h"
#include "core/suite.h"

namespace trainmark {

/// The flags of a command whose steps are measured from inside.
[[nodiscard]] Flags profile_flags();

/// --profile and those flags, for a command that can also be measured by its output.
[[nodiscard]] Flags optional_profile_flags();
/// Nothing without --profile. Throws InputError for one of its flags alone, with the hint that it
/// may belong inside `command_flag`.
[[nodiscard]] std::optional<Observation> observation_if_asked(const Arguments& arguments,
                                                              std::string_view command_flag);

/// --loss-tolerance, for a command that has rivals.
[[nodiscard]] Flags learning_flags();
[[nodiscard]] std::optional<double> read_loss_tolerance(const Arguments& arguments);

/// These two alone, for `run`, which has the others already.
[[nodiscard]] Flag trace_flag(const std::string& group);
[[nodiscard]] Flag until_loss_flag(const std::string& group);

/// Throws InputError for a --trace that cannot be written.
[[nodiscard]] Observation read_observation(const Arguments& arguments);

}  // namespace trainmark
