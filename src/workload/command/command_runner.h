#pragma once

#include "workload/runner.h"

namespace trainmark {

/// Runs a trial's command line to its end, and reads its metrics from what it prints and writes.
class CommandRunner : public Runner {
 public:
  std::optional<Telemetry> run(const AttemptContext& context, Attempt& attempt) override;
};

}  // namespace trainmark
