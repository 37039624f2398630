#pragma once

#include <functional>
#include <string>

#include "plan/planner.h"
#include "probe/sampler.h"
#include "workload/torch/worker_client.h"

namespace trainmark {

/// Steps the model of `attempt.trial` until the stopping rule is content, and gives the attempt its
/// outcome, steps and metrics. Finishes the sampler, and returns what it saw.
Telemetry measure_model(WorkerClient& worker, Sampler& sampler, const Suite& suite,
                        const Proposal& proposal,
                        const std::function<void(const std::string&)>& on_status, Attempt& attempt);

}  // namespace trainmark
