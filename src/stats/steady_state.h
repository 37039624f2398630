#pragma once

#include <optional>
#include <span>

#include "stats/summary.h"

namespace trainmark {

/// What stands for a series of steps.
enum class Average {
  median,  ///< For steps that all do the same work.
  /// For steps that differ, as when every fourth waits for a loader: only their mean says how long
  /// a run takes. One or two stalls are left out, since nothing shows that they recur.
  mean,
};

/// What a series of step times, in the order run, settles to.
struct SteadyState {
  size_t warmup = 0;      ///< Leading steps that are left out.
  Estimate usual;         ///< The average of the rest; the interval allows for correlated steps.
  size_t stalls = 0;      ///< Steps among the rest that took far longer than the median.
  bool drifting = false;  ///< Still rising or falling at its end.
  /// Steps longer than this were left out of a mean.
  std::optional<double> longest;
};

/// Detects the warm-up unless it is given. The series must be longer than a given warm-up.
[[nodiscard]] SteadyState steady_state(std::span<const double> steps,
                                       std::optional<size_t> warmup = std::nullopt,
                                       Average average = Average::median);

}  // namespace trainmark
