#pragma once

#include "workload/runner.h"

namespace trainmark {

/// Runs a script at two commits at once, and lets only one of them work at a time.
///
/// The other is stopped with all its processes. If it only waited between two steps, its loader's
/// workers would go on, disturb the rival, and make up for being slow.
class ScriptMatchRunner : public Runner {
 public:
  std::optional<Telemetry> run(const AttemptContext& context, Attempt& attempt) override;
};

}  // namespace trainmark
