#pragma once

#include "workload/runner.h"
#include "workload/torch/worker_client.h"

namespace trainmark {

/// Has the worker step a model at each of `attempt.rivals` in turns, until the best of those batch
/// sizes is certain or the time is up. A size that is known to be no better takes no more turns.
void match_batches(WorkerClient& worker, const AttemptContext& context, Attempt& attempt);

}  // namespace trainmark
