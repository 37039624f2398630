#pragma once

#include <optional>
#include <vector>

#include "analysis/grouping.h"

namespace trainmark {

/// The suite's chosen metric, or else the trial's first. Null where it has no value.
[[nodiscard]] const Metric* compared_metric(const Result& result, const TrialResult& trial);

/// The trials that compete for `best`: those of one cell that ran on the same hardware.
[[nodiscard]] std::vector<Trials> cells_of(const Result& result);

/// Those that can win, the best first. A search that has ended is represented by its choice. None
/// can where the variations change the work in a step, and the metric does not say by how much.
[[nodiscard]] Trials in_order_of_merit(const Result& result, const Trials& rivals,
                                       bool heed_searches = true);

/// Whether both have repeats, and Welch's test at 95% cannot tell their compared metrics apart.
[[nodiscard]] bool differ_by_noise(const Result& result, const TrialResult& one,
                                   const TrialResult& other);

/// The trial of the cell that this one's Diff % is against: the baseline, or else the lowest.
class Baselines {
 public:
  Baselines(const Result& result, const Trials& cell);
  [[nodiscard]] const TrialResult* of(const TrialResult& trial) const;

 private:
  const Result& result_;
  Trials named_;
  const TrialResult* usual_ = nullptr;
};

/// Sets `best`, `diff_percent` and the metrics `speedup` and `scaling_efficiency` afresh.
void rank(Result& result);

/// For each way of training that was measured on several device counts, the best trial at each
/// count, the fewest first.
[[nodiscard]] std::vector<Trials> scaling_series(const Result& result);

}  // namespace trainmark
