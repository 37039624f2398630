#pragma once

// What follows the "=" of a Hydra override.

#include <string>
#include <string_view>
#include <vector>

#include "base/yaml.h"

namespace trainmark {

constexpr size_t kMostHydraJobs = 10'000;

/// Its values as texts, with sweeps and functions worked out. `options` are those of the key's
/// group, from which glob() chooses. Throws InputError.
[[nodiscard]] std::vector<std::string> expand_values(std::string_view typed,
                                                     const std::vector<std::string>& options);

/// One of those texts as a value at `place`. Throws InputError.
[[nodiscard]] Yaml read_value(const std::string& text, const Yaml& place);

}  // namespace trainmark
