#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/suite.h"

namespace trainmark {

/// What MODEL means, with its config where that needs no network: a folder with a config.json,
/// that file, FILE.py:FUNCTION, a built-in shape, timm:NAME, or else a hub id. Throws InputError
/// for a path that is not there or a config that is not JSON.
[[nodiscard]] ModelWorkload find_model(const std::string& name);

[[nodiscard]] std::vector<std::string> built_in_shapes();

/// What results call the model, and what it is. They differ for NAME=FILE.py:FUNCTION.
[[nodiscard]] std::pair<std::string, std::string> split_label(const std::string& operand);

}  // namespace trainmark
