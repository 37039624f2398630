#pragma once

#include "core/attempt.h"
#include "core/suite.h"
#include "training/device_table.h"
#include "workload/torch/worker_client.h"

namespace trainmark {

/// The GPU that --gpu names; a size, such as "48GiB", is a current GPU with that much memory.
/// Throws InputError.
[[nodiscard]] DeviceModel target_gpu(std::string_view name);

/// Traces `attempt.trial`, whose batch may be "auto", and gives the attempt its forecast and the
/// outcome `ok`; or else the outcome and cause that say why it cannot be traced.
void predict(WorkerClient& worker, const Suite& suite, Attempt& attempt);

}  // namespace trainmark
