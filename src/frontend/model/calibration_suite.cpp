#include "frontend/model/calibration_suite.h"

#include "base/text.h"

namespace trainmark {

Suite make_calibration_suite(const std::optional<std::string>& device,
                             std::optional<int64_t> devices, int64_t nodes,
                             const Inventory& inventory) {
  const std::string kind =
      choose("--device", device.value_or(inventory.gpus.empty() ? "cpu" : "cuda"), {"cpu", "cuda"});
  const int64_t gpus = kind == "cuda" ? std::ssize(inventory.gpus) : 0;
  const int64_t count = devices.value_or(nodes * std::max<int64_t>(gpus, 1));
  if (kind == "cuda" && inventory.is_local && count > gpus) {
    throw InputError(fmt::format("it needs {}, and PyTorch sees {}", plural(count, "GPU"), gpus),
                     "`trainmark doctor` says what this machine has");
  }
  // It runs where a model's trial would, but builds none.
  Suite suite{.kind = SuiteKind::calibrate};
  suite.workloads.push_back({.name = "calibration", .what = ModelWorkload{.id = "calibration"}});
  suite.add({.name = "calibration",
             .parameters = {{"device", kind},
                            {"devices", std::to_string(count)},
                            {"parallel", count > 1 ? "ddp" : "none"},
                            {"batch", "1"}},
             .kind = WorkloadKind::model});
  return suite;
}

}  // namespace trainmark
