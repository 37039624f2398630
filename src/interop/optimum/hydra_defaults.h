#pragma once

#include <map>
#include <string>

#include "interop/optimum/hydra_config.h"
#include "os/files.h"

namespace trainmark {

/// Options by their group: "launcher" to "torchrun".
using GroupChoices = std::map<std::string, Yaml>;

/// The options of a group, built in and in its folder within `folder`.
[[nodiscard]] std::vector<std::string> options_of(const Path& folder, const std::string& group);

/// Whether a key names a group of configs, built in or a folder beside `file`.
[[nodiscard]] bool is_config_group(const Path& file, const std::string& key);

/// Merges a file with all that its `defaults` list names. `chosen` beats the files' choices.
/// Those of its groups that are `appended` come after all else. Throws InputError.
[[nodiscard]] HydraConfig compose(const Path& file, const GroupChoices& chosen,
                                  const std::vector<std::string>& appended);

/// FOLDER/NAME.yaml, or .yml; NAME may have its ending already. Nothing if there is no such file.
[[nodiscard]] std::optional<Path> find_config(const Path& folder, const std::string& name);

/// The names of the configs in a folder.
[[nodiscard]] std::vector<std::string> list_configs(const Path& folder);

}  // namespace trainmark
