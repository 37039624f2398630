#pragma once

#include <optional>
#include <string>

#include "base/yaml.h"

namespace trainmark {

/// data/optimum.yml.
[[nodiscard]] const Yaml& optimum_tables();

/// The defaults of a schema that is built into optimum-benchmark: "benchmark", "launcher/torchrun".
[[nodiscard]] std::optional<Yaml> built_in_schema(const std::string& name);

/// The built-in options of a group, or with an empty group the root schemas.
[[nodiscard]] std::vector<std::string> built_in_options(const std::string& group);

}  // namespace trainmark
