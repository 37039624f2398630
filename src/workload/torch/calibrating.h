#pragma once

#include "workload/runner.h"
#include "workload/torch/worker_client.h"

namespace trainmark {

/// Has the worker time the machine's kernels and links. The attempt gets the headline rates as its
/// metrics, and the text of the device file as its setting `device_file`.
Telemetry calibrate_machine(WorkerClient& worker, const AttemptContext& context, Attempt& attempt);

}  // namespace trainmark
