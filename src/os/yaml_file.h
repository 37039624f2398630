#pragma once

#include "base/yaml.h"
#include "os/files.h"

namespace trainmark {

/// Throws InputError for a file that cannot be read, and as `parse_yaml` does.
[[nodiscard]] inline Yaml read_yaml(const Path& path) {
  return parse_yaml(read_text_file(path, kLargestYamlFile), path.string());
}

}  // namespace trainmark
