#pragma once

#include "cli/command.h"
#include "frontend/model/targets.h"

namespace trainmark {

/// --gpu with this help, and --network.
[[nodiscard]] Flags gpu_flags(const std::string& help);

/// The devices of --gpu, or none without it. Both flags go into the settings. Throws InputError.
[[nodiscard]] std::vector<DeviceModel> read_gpus(const Arguments& arguments, Settings& settings);

/// --calibration, for commands that measure steps.
[[nodiscard]] Flag calibration_flag(const std::string& group);

}  // namespace trainmark
