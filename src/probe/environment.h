#pragma once

#include <string>

#include "core/properties.h"

namespace trainmark {

/// What a result depends on besides its parameters, as found here and now: `trainmark` (version),
/// `host`, `os`, `cpu`, `cores`, `memory`, `gpu`, `gpu_count`, `driver`, `interconnect`,
/// `git_commit` (of `directory`), and "$NAME" for each variable that affects speed. What is unknown
/// is left out. Never holds a secret.
[[nodiscard]] Properties capture_environment(const std::string& directory);

/// The versions of that Python and of its training libraries, by name, without importing them.
/// Empty if it does not run.
[[nodiscard]] Properties python_versions(const std::string& python);

/// Whether the environment holds this variable, with its value.
[[nodiscard]] bool affects_speed(std::string_view name);

}  // namespace trainmark
