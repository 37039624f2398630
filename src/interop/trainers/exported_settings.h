#pragma once

#include <string>
#include <vector>

#include "core/trial.h"

namespace trainmark {

/// A plan's settings, as a file that another tool loads.
struct ExportedSettings {
  std::string text;
  std::vector<std::string> notes;  ///< How to use it, and what such a file cannot hold.
};

/// "trainer", "accelerate" or "deepspeed", from what was typed. Throws InputError.
[[nodiscard]] std::string read_export_tool(const std::string& typed);

/// For a trial on one device, with `ddp` or with `fsdp`. `steps` are those of the whole training.
/// Throws InputError for a setting that the tool would run otherwise than it was planned.
[[nodiscard]] ExportedSettings export_settings(const std::string& tool, const Trial& trial,
                                               int64_t steps, int64_t node_devices);

}  // namespace trainmark
