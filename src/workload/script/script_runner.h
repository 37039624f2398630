#pragma once

#include "workload/runner.h"

namespace trainmark {

/// Runs a trial's command with the observer inside, and kills it once its steps are known.
class ScriptRunner : public Runner {
 public:
  std::optional<Telemetry> run(const AttemptContext& context, Attempt& attempt) override;
};

}  // namespace trainmark
