#pragma once

#include <deque>
#include <vector>

#include "plan/search/batch_search.h"

namespace trainmark {

/// The batch searches of one cell, such as one for each layout. They scout one after another, and
/// then hold their finals.
class Contest : public Task {
 public:
  /// The suite and the budget must outlive it.
  Contest(const Suite& suite, const std::vector<size_t>& origins, Budget& budget);

  [[nodiscard]] std::optional<Turn> next() const override;
  void observe(const Attempt& attempt) override;
  [[nodiscard]] size_t remaining() const override;
  [[nodiscard]] std::vector<Finding> findings() const override;

 private:
  /// The highest-scoring winner of the other searches; null if none.
  [[nodiscard]] const BatchPoint* best_winner_but(const BatchSearch& left_out) const;
  [[nodiscard]] bool is_out_of_reach(const BatchSearch& search) const;
  [[nodiscard]] std::vector<const BatchPoint*> unconfirmed_of(const BatchSearch& search) const;

  std::deque<BatchSearch> searches_;
  // Of each search, worked out when it changes.
  std::vector<const BatchPoint*> winners_;
  std::vector<size_t> remaining_;
};

}  // namespace trainmark
