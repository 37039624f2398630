#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/attempt.h"
#include "core/suite.h"
#include "stats/turns.h"

namespace trainmark {

/// What to do next.
struct Proposal {
  /// Its `trial` and `action` are set. For Action::record it is complete, and stored as it is.
  Attempt attempt;
  /// Samples a second to beat: a model that is clearly slower may be cut short.
  std::optional<double> rival;
  /// In place of the suite's tolerance and trial budget.
  std::optional<double> tolerance;
  std::optional<Seconds> budget;
  /// For a match of a model: the trial of each of `attempt.rivals`.
  std::vector<Trial> field;
  /// For a further match of the same search: the rounds and the time of those before it.
  std::vector<RoundOfTurns> earlier_rounds;
  Seconds earlier_time{};
};

/// Chooses a job's attempts. Pure and deterministic: what it proposes depends only on the attempts
/// that it has observed, so resuming is replaying stored attempts into a new one, with no call of
/// `propose` between them. Some may be left out of a replay, to be tried again.
class Planner {
 public:
  virtual ~Planner() = default;

  /// Nothing once it is done. Gives the same again until the next `observe`.
  [[nodiscard]] virtual std::optional<Proposal> propose() = 0;
  virtual void observe(const Attempt& attempt) = 0;

  /// About how many more attempts it will run, for the time left.
  [[nodiscard]] virtual size_t remaining() const = 0;

  /// What its searches concluded, once it is done.
  [[nodiscard]] virtual std::vector<Finding> findings() const = 0;
};

}  // namespace trainmark
