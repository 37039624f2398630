#pragma once

#include "plan/search/batch_sizes.h"
#include "plan/search/curve.h"
#include "plan/task.h"

namespace trainmark {

constexpr Seconds kUsualFinals{30};

/// Whether matches that have had this time and these rounds should give up. `usual` is their time
/// where no flag sets it.
[[nodiscard]] bool are_matches_spent(const Settings& settings, Seconds time, size_t rounds,
                                     Seconds usual);

/// Has the close sizes of a search take turns until its choice is certain, or cannot become so.
///
/// A model's sizes meet in a match, where a turn is a few steps. Each has run alone before, so it
/// is known to fit. A command's sizes take turns of whole attempts, and so do a model's where a
/// match is not possible or has failed.
class Finals {
 public:
  /// All must outlive it.
  Finals(const Suite& suite, const Trial& search, const BatchSizes& sizes, const BatchCurve& curve);

  /// The curve has the attempt already.
  void observe(const Attempt& attempt);
  /// A match or one turn; nothing once there is no doubt, or no hope to end it.
  [[nodiscard]] std::optional<Proposal> next() const;
  /// Whether a round of whole attempts has begun, which nothing should interrupt.
  [[nodiscard]] bool is_in_round() const;
  /// Gives the finding its choice, and how sure that is.
  void conclude(Finding& finding) const;

 private:
  [[nodiscard]] bool allows_match(const Rivals& field) const;
  [[nodiscard]] std::string remedy(const Standings& standings) const;

  const Settings& settings_;
  const Trial& search_;
  const BatchSizes& sizes_;
  const BatchCurve& curve_;
  size_t most_rounds_;
  size_t matches_ = 0;
  bool match_failed_ = false;
  Seconds in_matches_{};
};

}  // namespace trainmark
