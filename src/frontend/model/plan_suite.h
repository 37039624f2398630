#pragma once

#include "frontend/model/targets.h"

namespace trainmark {

/// The flags of `plan`, as typed. An absent one is empty.
struct PlanQuestion {
  std::optional<std::string> tokens;
  std::optional<std::string> samples;
  std::vector<std::string> prices;
  std::optional<std::string> max_devices;
  std::optional<std::string> deadline;
  int64_t least_plans = 0;
  /// The settings are for a tool that knows only one device, DDP and FSDP.
  bool is_for_export = false;
};

/// Throws InputError.
[[nodiscard]] Goal read_goal(const PlanQuestion& question, const std::vector<DeviceModel>& targets);

/// The candidates: a trial for each GPU, count, layout and way of checkpointing. The settings get
/// a global batch if they have none. Throws InputError.
[[nodiscard]] Suite make_plan_suite(ModelStudy study, const PlanQuestion& question,
                                    const std::vector<DeviceModel>& targets, Settings& settings,
                                    const Describe& describe);

}  // namespace trainmark
