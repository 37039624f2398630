#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plan/planner.h"
#include "stats/turns.h"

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

/// A task with the places in the suite of the trials that it runs.
struct TaskOfTrials {
  std::unique_ptr<Task> task;
  std::vector<size_t> origins;
};

[[nodiscard]] Proposal proposal_to(Action action, Trial trial);

/// Settles a trial without running it.
[[nodiscard]] Proposal proposal_to_record(Trial trial, Outcome outcome, Notice reason);

/// A match of the field, or one rival's turn in a round of it.
[[nodiscard]] Proposal proposal_of_turn(Action action, Trial trial, Rivals field);

/// Whether processes that gave these metrics, each alone, would fit in memory at once.
[[nodiscard]] bool fit_side_by_side(const std::vector<const Metrics*>& rivals);

/// The two must have shared a round.
[[nodiscard]] Contrast contrast_of(const Turns& turns, Rival rival, Rival against);

}  // namespace trainmark
