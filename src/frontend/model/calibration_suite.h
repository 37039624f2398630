#pragma once

#include "core/suite.h"
#include "training/inventory.h"

namespace trainmark {

/// The one trial of `calibrate`. `device` and `devices` are as typed; without them it takes every
/// GPU of `nodes` nodes like this inventory's, or else one rank on each CPU. Throws InputError.
[[nodiscard]] Suite make_calibration_suite(const std::optional<std::string>& device,
                                           std::optional<int64_t> devices, int64_t nodes,
                                           const Inventory& inventory);

}  // namespace trainmark
