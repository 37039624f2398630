#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/suite.h"

namespace trainmark {

/// The sizes that one search may run: all up to its bound, or with --global-batch those that
/// divide a replica's share of it.
class BatchSizes {
 public:
  /// The trial must outlive it.
  BatchSizes(const Trial& search, const Settings& settings);

  /// Why there is no size at all; empty where there is one, and then 1 is among them.
  [[nodiscard]] const std::string& problem() const { return problem_; }

  [[nodiscard]] int64_t largest() const { return largest_; }

  /// The largest size up to `batch`; 0 if none.
  [[nodiscard]] int64_t at_most(int64_t batch) const;
  /// The smallest size above `batch`.
  [[nodiscard]] std::optional<int64_t> above(int64_t batch) const;
  /// A round size near the geometric middle, strictly between the two.
  [[nodiscard]] std::optional<int64_t> between(int64_t low, int64_t high) const;

  /// What sets `largest`, for people: "--max-batch 16".
  [[nodiscard]] const std::string& bound() const { return bound_; }

  /// The search's trial at one size, with the accumulation that keeps the global batch.
  [[nodiscard]] Trial trial_at(int64_t batch) const;

 private:
  const Trial& search_;
  int64_t largest_ = 0;
  int64_t replica_batch_ = 0;
  std::vector<int64_t> divisors_;  ///< Ascending; empty without a global batch.
  std::string bound_;
  std::string problem_;
};

[[nodiscard]] bool runs_on_cpu(const Trial& trial);

}  // namespace trainmark
