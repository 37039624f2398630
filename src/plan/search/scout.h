#pragma once

#include <optional>

#include "plan/search/batch_sizes.h"
#include "plan/search/curve.h"

namespace trainmark {

/// Where a forecast puts the memory wall.
struct BatchLimits {
  int64_t expected = 0;  ///< The largest size that should fit.
  int64_t possible = 0;  ///< The largest that is worth a try; any above is clearly too large.
  bool on_cpu = false;   ///< The search is of a model, on a CPU.
};

[[nodiscard]] BatchLimits batch_limits(const Forecast& forecast, const BatchSizes& sizes);

/// The untried size that promises most, or nothing once none promises a gain. A size above
/// `limits.possible` is to be recorded, not run. `first` is where an empty curve starts.
[[nodiscard]] std::optional<int64_t> next_size(const BatchCurve& curve, const BatchSizes& sizes,
                                               const BatchLimits& limits, int64_t first);

}  // namespace trainmark
