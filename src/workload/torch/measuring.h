#pragma once

#include "workload/runner.h"
#include "workload/torch/worker_client.h"

namespace trainmark {

/// Has the worker step the model of `attempt.trial` for as long as a StepSession wants. Finishes
/// the sampler, and returns what it saw.
Telemetry measure_model(WorkerClient& worker, const AttemptContext& context, Attempt& attempt);

}  // namespace trainmark
