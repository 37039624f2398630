#pragma once

#include <vector>

#include "base/json_fwd.h"
#include "core/suite.h"
#include "training/inventory.h"
#include "workload/torch/worker_parent.h"

namespace trainmark {

/// Asks the worker about the machine and the models, and returns its events. Throws InputError,
/// with the cure, for a model that cannot be had or a Python that lacks a package.
[[nodiscard]] Json describe_models(const Settings& settings,
                                   const std::vector<ModelWorkload>& models, WorkerParent& parent);

[[nodiscard]] Inventory inventory_from(const Json& events);

}  // namespace trainmark
