#pragma once

#include "core/attempt.h"
#include "core/suite.h"
#include "workload/torch/emulated_gpu.h"
#include "workload/torch/worker_client.h"

namespace trainmark {

/// Traces `attempt.trial`, whose batch may be "auto", and gives the attempt its forecast and the
/// outcome `ok`; or else the outcome and cause that say why it cannot be traced. `emulation` is
/// given where the emulator is to check the forecast afterwards, if it can.
void predict(WorkerClient& worker, const Suite& suite, const std::optional<Emulation>& emulation,
             Attempt& attempt);

}  // namespace trainmark
