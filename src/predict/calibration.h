#pragma once

#include "base/json_fwd.h"
#include "core/attempt.h"
#include "training/device_table.h"

namespace trainmark {

/// What the ranks of `calibrate` measured, made into one device.
struct Calibration {
  DeviceModel device;  ///< With the curves of the middle rank, so a slow one spoils nothing.
  Metrics metrics;
  Notices warnings;          ///< Each card, link or node that is well below its like.
  std::string held_against;  ///< What it was compared with; empty for nothing.
};

/// From the worker's event `calibration`. A CPU gets this `cpu` as its name and `cpu_memory`.
[[nodiscard]] Calibration judge_calibration(const Json& event, const std::string& cpu,
                                            Bytes cpu_memory);

}  // namespace trainmark
