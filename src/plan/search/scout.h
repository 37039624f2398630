#pragma once

#include <optional>

#include "plan/search/batch_sizes.h"
#include "plan/search/curve.h"

namespace trainmark {

// Scouting chooses the batch size to try next, from the speeds measured so far.
//
// 1. Climb: multiply the largest size by four, until two strides in a row gain nothing or one
//    clearly loses. The second of those is the look behind a plateau.
// 2. Descend: if the search began high and its smallest size is close to the best, divide by four.
// 3. Bisect: halve the gap between two tried sizes that promises most. The promise is what the
//    curve below the gap would reach at its top, if a step costs a fixed time plus a time for each
//    sample. The leader's gaps are halved in any case while one end is over twice the other.
//
// For example, 1, 4, 16 and 64 each beat the last, and 256 runs out of memory. The curve still
// rises at 64, so 128 is next. If that is no faster than 64, only 32 is left to try.

/// Where a forecast puts the memory wall.
struct BatchLimits {
  int64_t expected = 0;  ///< The largest size that should fit.
  int64_t possible = 0;  ///< The largest that is worth a try; any above is clearly too large.
};

[[nodiscard]] BatchLimits batch_limits(const Forecast& forecast, const BatchSizes& sizes);

/// The untried size that promises most, or nothing once none promises a gain. A size above
/// `limits.possible` is to be recorded, not run. `first` is where an empty curve starts.
[[nodiscard]] std::optional<int64_t> next_size(const BatchCurve& curve, const BatchSizes& sizes,
                                               const BatchLimits& limits, int64_t first);

}  // namespace trainmark
