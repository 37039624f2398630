#pragma once

#include "workload/runner.h"

namespace trainmark {

/// Runs a script on the emulated GPU, and gives the attempt a forecast with the one verdict. The
/// attempt may come with the verdicts of other batches, and the warnings of the last that fitted.
class EmulatedScriptRunner : public Runner {
 public:
  [[nodiscard]] DeviceUse devices(const Attempt& /*attempt*/) const override {
    return {.kind = DeviceUse::Kind::cpu};
  }

  std::optional<Telemetry> run(const AttemptContext& context, Attempt& attempt) override;
};

}  // namespace trainmark
