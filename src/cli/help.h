#pragma once

#include "cli/command.h"

namespace trainmark {

/// "--repeat N".
[[nodiscard]] std::string usage_of(const Flag& flag);

/// Its help, with its other names.
[[nodiscard]] std::string describe_flag(const Flag& flag);

/// What `trainmark --help` prints.
[[nodiscard]] std::string overview(const std::vector<Command>& commands);

/// What `trainmark COMMAND --help` prints: its flags in their groups, and its examples.
[[nodiscard]] std::string help_of(const Command& command);

}  // namespace trainmark
