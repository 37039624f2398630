#pragma once

#include "workload/runner.h"
#include "workload/torch/worker_client.h"

namespace trainmark {

/// Has the batch sizes or runtimes of the proposal's field take turns of a few steps, and gives the
/// attempt their rounds.
void match_models(WorkerClient& worker, const AttemptContext& context, Attempt& attempt);

}  // namespace trainmark
