#pragma once

#include "workload/runner.h"
#include "workload/torch/worker_client.h"

namespace trainmark {

/// Has the worker step the model of `attempt.trial` for as long as a StepSession wants. Finishes
/// the sampler, and returns what it saw.
Telemetry measure_model(WorkerClient& worker, const AttemptContext& context, Attempt& attempt);

/// The worker's request to step this trial.
[[nodiscard]] Json measure_request(const AttemptContext& context, const Trial& trial);

/// Where a job's models lie in the form of other runtimes, until the job ends.
[[nodiscard]] Path exports_of(const Path& job);

}  // namespace trainmark
