#pragma once

#include "plan/search/budget.h"
#include "plan/search/finals.h"
#include "plan/search/scout.h"
#include "plan/task.h"

namespace trainmark {

/// The search for one trial's best batch: a prediction, then scouting with short attempts, then
/// finals among the close rivals. See docs/search.md.
class BatchSearch {
 public:
  /// The suite and the budget must outlive it.
  BatchSearch(const Suite& suite, size_t origin, Budget& budget);
  BatchSearch(const BatchSearch&) = delete;
  BatchSearch& operator=(const BatchSearch&) = delete;

  void observe(const Attempt& attempt);

  /// The next step towards knowing the curve.
  [[nodiscard]] std::optional<Proposal> scout() const;

  /// The next match or turn of the finals.
  [[nodiscard]] std::optional<Proposal> take_turn() const;
  /// The winner until it has its whole attempts, and with --repeat its ties too.
  [[nodiscard]] std::vector<const BatchPoint*> unconfirmed() const;
  /// Nothing where the budget does not allow it.
  [[nodiscard]] std::optional<Proposal> measure_again(const BatchPoint& point) const;

  [[nodiscard]] size_t remaining() const;
  /// Nothing for a search that was settled without a size.
  [[nodiscard]] std::optional<Finding> finding() const;

  [[nodiscard]] size_t origin() const { return search_.origin; }
  [[nodiscard]] const BatchCurve& curve() const { return curve_; }

 private:
  [[nodiscard]] std::optional<int64_t> wanted_size() const;
  [[nodiscard]] bool affords(int64_t batch) const;
  [[nodiscard]] Proposal measure_first(int64_t batch) const;
  [[nodiscard]] Proposal record_too_large(int64_t batch) const;
  void explain(Finding& finding) const;

  const Settings& settings_;
  const Trial& search_;
  bool is_model_;
  size_t repeats_;
  Budget& budget_;
  BatchSizes sizes_;
  BatchCurve curve_;
  Finals finals_;

  bool begun_ = false;
  bool closed_ = false;
  std::optional<Forecast> forecast_;
  BatchLimits limits_;
  Seconds share_{};     ///< What is left of its share of the budget.
  Seconds start_up_{};  ///< What the last attempt spent outside its steps.
};

}  // namespace trainmark
