#pragma once

#include "core/attempt.h"
#include "core/suite.h"
#include "workload/torch/worker_client.h"

namespace trainmark {

/// Traces `attempt.trial`, whose batch may be "auto", and gives the attempt its forecast and the
/// outcome `ok`; or else the outcome and cause that say why it cannot be traced.
void predict(WorkerClient& worker, const Suite& suite, Attempt& attempt);

}  // namespace trainmark
