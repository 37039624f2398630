#pragma once

#include <optional>

#include "core/suite.h"

namespace trainmark {

/// A job's part of --budget. Searches scout one after another, each with an equal share of what
/// the earlier ones left; a part is kept back for the finals of all.
class Budget {
 public:
  Budget(const Suite& suite, const Job& job);

  /// What the next search to begin may spend on scouting.
  [[nodiscard]] Seconds share() const;
  /// Infinite without a budget.
  [[nodiscard]] Seconds left() const { return total_ - spent_; }

  void begin_search() { waiting_ -= waiting_ > 0 ? 1 : 0; }
  void spend(Seconds time) { spent_ += time; }

 private:
  Seconds total_;
  Seconds spent_{};
  size_t waiting_ = 0;
};

}  // namespace trainmark
