#pragma once

#include <optional>

#include "plan/search/batch_sizes.h"
#include "plan/search/curve.h"

namespace trainmark {

// Scouting chooses the batch size to try next, from the speeds measured so far.
//
// It takes a step to cost a fixed time plus a time for each sample, so that speed rises with the
// batch and then levels off. From two measured sizes that gives the most that a larger one could
// gain.
//
// 1. Climb: multiply the largest size by four, while that promises a gain.
// 2. Descend: if the search began high and its smallest size is close to the best, divide by four.
// 3. Bisect: halve the gap between two tried sizes that promises most. A gap below a size that ran
//    out of memory may hold the limit, and one below a size that was slower than promised may hold
//    a peak.
//
// For example, 1, 4, 16 and 64 each beat the last, and 256 runs out of memory. The curve still
// rises at 64, so 128 is next. If that is no faster than 64, no gap promises anything, and scouting
// ends.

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
