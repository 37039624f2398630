#pragma once

#include "workload/runner.h"
#include "workload/torch/emulated_gpu.h"
#include "workload/torch/worker_parent.h"

namespace trainmark {

/// Has the worker build a trial's model, and then time its steps or predict its memory.
class TorchRunner : public Runner {
 public:
  [[nodiscard]] DeviceUse devices(const Attempt& attempt) const override;

  std::optional<Telemetry> run(const AttemptContext& context, Attempt& attempt) override;

  [[nodiscard]] WorkerParent& parent() { return parent_; }

 private:
  WorkerParent parent_;
  std::map<std::string, Emulation> emulations_;  ///< Of each GPU that has been predicted for.
  Properties emulator_variables_;
};

}  // namespace trainmark
