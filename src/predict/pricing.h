#pragma once

#include <string>
#include <vector>

#include "core/step_record.h"
#include "predict/device_speeds.h"

namespace trainmark {

/// The time of a recorded step on one device.
struct StepTime {
  double seconds = 0;
  double communication = 0;  ///< The part of it that collectives add.
  double host_wait = 0;      ///< And the part in which the GPU waits for the host.
  bool crosses_nodes = false;
  double unknown_count = 0;  ///< Operations that were priced only by their bytes.
  double unknown_seconds = 0;
  std::vector<std::string> unknown_names;
  /// A curve that the step needs and the device lacks. The other fields then mean nothing.
  std::string missing_curve;
};

/// Puts a time on each operation, and adds them up by phase.
///
/// A product or attention takes the longer of its arithmetic and its bytes (on a CPU both), and
/// anything else the time of its bytes. On a GPU the host runs ahead, so a phase takes the longer
/// of its kernels and of launching them. Collectives that nobody awaits run beside the kernels,
/// except for one, which has nothing before or after it to hide behind. A pipeline runs at the pace
/// of its slowest stage, and each further stage adds the time of one micro-batch.
[[nodiscard]] StepTime price_step(const StepRecord& record, const Speeds& speeds, int64_t batch,
                                  int64_t accumulate,
                                  const PricingConstants& constants = pricing_constants());

}  // namespace trainmark
