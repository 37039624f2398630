#pragma once

#include "engine/execution.h"
#include "training/device_table.h"

namespace trainmark {

/// `plan --verify`: measures the best plans as `model` would, each as a run of its own.
class Verification {
 public:
  /// `settings` say where they run.
  Verification(RunRequest request, Settings settings, std::vector<DeviceModel> targets);

  /// Before planning. Throws InputError if no plan could be measured where they are to run.
  void check();

  /// Gives the first `count` plans that can run there `measured_step_seconds`, or else a warning.
  /// Returns the exit status.
  int measure(Result& plans, int64_t count) const;

 private:
  [[nodiscard]] const DeviceModel& target_of(const Trial& plan) const;
  [[nodiscard]] bool can_run(const DeviceModel& target, int64_t devices) const;
  int measure(const Suite& planned, TrialResult& plan) const;

  RunRequest request_;
  Settings settings_;
  std::vector<DeviceModel> targets_;
  Inventory machine_;
};

}  // namespace trainmark
