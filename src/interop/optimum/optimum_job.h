#pragma once

#include <string>
#include <vector>

#include "frontend/model/model_suite.h"
#include "interop/optimum/optimum_keys.h"
#include "os/files.h"

namespace trainmark {

/// One job of an optimum-benchmark config, in our terms.
struct OptimumJob {
  ModelStudy study;   ///< Of one model and one point.
  Workload workload;  ///< All but its model.
  std::vector<std::string> device_ids;
  std::string token;  ///< For the hub.
  bool refuse_shared_devices = false;
  std::string refusal;  ///< The keys that cannot be honoured; empty if all can.
  std::vector<std::string> warnings;
};

/// Paths in the config start from the working directory, or else from `folder`. Throws InputError.
[[nodiscard]] OptimumJob read_job(OptimumKeys& keys, const Path& folder);

}  // namespace trainmark
