#pragma once

// What a run depends on besides its plan, and how that has changed since.

#include <optional>
#include <string>
#include <vector>

#include "store/run_folder.h"

namespace trainmark {

/// Adds "$NAME" for each variable that the suite's commands name. Its value may be a secret, so
/// only a short digest of it is kept.
void add_variables(Properties& environment, const Suite& suite);

/// How this machine differs from the one that `then` describes, a line each.
[[nodiscard]] std::vector<std::string> machine_changes(const Properties& then, const Suite& suite,
                                                       const Path& directory);

/// The same for the variables that the commands name.
[[nodiscard]] std::vector<std::string> variable_changes(const Properties& then, const Suite& suite);

/// If the folder in which a run began is gone, where it is taken to be now. Warns of that.
[[nodiscard]] std::optional<Path> find_moved_folder(const RunPlan& plan, const Path& store);

}  // namespace trainmark
