#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/planner.h"

namespace trainmark {

/// A part of a job that takes turns with the others: one trial's repeats, or one cell's searches.
/// What it proposes depends only on what it has observed.
class Task {
 public:
  virtual ~Task() = default;

  struct Turn {
    size_t round = 0;  ///< Every task has its turns of one round before any has those of the next.
    Proposal proposal;
  };

  /// Nothing once it is done.
  [[nodiscard]] virtual std::optional<Turn> next() const = 0;
  virtual void observe(const Attempt& attempt) = 0;
  [[nodiscard]] virtual size_t remaining() const = 0;
  [[nodiscard]] virtual std::vector<Finding> findings() const = 0;
};

[[nodiscard]] Proposal proposal_to(Action action, Trial trial);

/// Settles a trial without running it.
[[nodiscard]] Proposal proposal_to_record(Trial trial, Outcome outcome, Notice reason);

/// How many attempts the user wants of a trial.
[[nodiscard]] size_t repeats_of(const Suite& suite, const Trial& trial);

}  // namespace trainmark
