#pragma once

#include "core/advice.h"
#include "workload/script/script_profile.h"
#include "workload/script/training_record.h"

namespace trainmark {

/// All that is known of a measured script.
struct Evidence {
  ScriptProfile profile;
  ScriptFacts facts;
  Interludes interludes;
  int64_t steps_seen = 0;
  std::optional<double> reserved;     ///< The most that a GPU's allocator held.
  std::optional<double> utilization;  ///< Of the GPUs.
};

/// What the evidence supports. A healthy script gets nothing.
[[nodiscard]] std::vector<Advice> advise(const Evidence& evidence);

}  // namespace trainmark
