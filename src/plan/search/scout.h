#pragma once

#include <optional>

#include "plan/search/batch_sizes.h"
#include "plan/search/curve.h"

namespace trainmark {

/// Where a forecast puts the memory wall.
struct Outlook {
  int64_t expected = 0;  ///< The largest size that should fit.
  int64_t possible = 0;  ///< The largest that is worth a try; any above is clearly too large.
  bool on_cpu = false;   ///< The search is of a model, on a CPU.
};

[[nodiscard]] Outlook outlook_of(const Forecast& forecast, const BatchSizes& sizes);

/// The untried size that promises most, or nothing once none promises a gain. A size above
/// `outlook.possible` is to be recorded, not run. `first` is where an empty curve starts.
[[nodiscard]] std::optional<int64_t> next_size(const BatchCurve& curve, const BatchSizes& sizes,
                                               const Outlook& outlook, int64_t first);

}  // namespace trainmark
