#include "cli/gpu_flags.h"

#include "base/text.h"

namespace trainmark {

Flags gpu_flags(const std::string& help) {
  return {{"gpu", Takes::each, "NAMES", help},
          {"network", Takes::one, "GBPS",
           "gigabits a second into each node (default: as is usual for the GPU)"}};
}

std::vector<DeviceModel> read_gpus(const Arguments& arguments, Settings& settings) {
  if (const auto typed = arguments.value("network")) {
    settings.network = read_positive("--network, in gigabits a second,", *typed) * 1e9 / 8;
  }
  return arguments.has("gpu") ? read_targets(arguments.list("gpu"), settings)
                              : std::vector<DeviceModel>();
}

Flag calibration_flag(const std::string& group) {
  return {"calibration", Takes::one, "FILE",
          "warn of steps far slower than this device file predicts (default: the GPU's kind)",
          group};
}

}  // namespace trainmark
