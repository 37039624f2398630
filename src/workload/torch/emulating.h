#pragma once

#include "core/attempt.h"
#include "core/suite.h"
#include "workload/torch/worker_client.h"

namespace trainmark {

/// Runs `attempt.trial` at its batch on the emulated GPU, and adds the verdict to the forecast that
/// the attempt comes with. Where the emulator has no verdict that can be trusted, the forecast goes
/// back to its margin, with a warning. A call that the emulator lacks makes it `unsupported`.
void emulate(WorkerClient& worker, const Suite& suite, Attempt& attempt);

}  // namespace trainmark
