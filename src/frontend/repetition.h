#pragma once

// The front end of `rerun`: a suite that has run before, perhaps on someone else's machine.

#include <string>
#include <vector>

#include "core/suite.h"

namespace trainmark {

/// Throws InputError for a suite that says nothing runnable, such as that of an import.
void check_repeatable(const Suite& suite);

/// Drops what belongs to the other machine: its cluster, and folders that are not here. Returns a
/// line for each change.
[[nodiscard]] std::vector<std::string> adapt_to_this_machine(Suite& suite);

/// A line for everything in the suite that runs code of its choosing. None for plain models.
[[nodiscard]] std::vector<std::string> code_run_by(const Suite& suite);

}  // namespace trainmark
