#pragma once

#include <optional>
#include <span>
#include <vector>

#include "extract/general/step_table.h"

namespace trainmark {

/// What a table's own counters and times say of its speed, whatever rate it prints.
class TableClock {
 public:
  using Column = StepTable::Column;

  explicit TableClock(const StepTable& table);

  /// The timestamps, or the time since the start; null if there is neither.
  [[nodiscard]] const Column* column() const { return clock_; }
  /// Whether the column adds up over the run, as a clock or a count of tokens does.
  [[nodiscard]] bool accumulates(const Column& column) const;
  /// The count so far of this kind of work; null if there is none.
  [[nodiscard]] const Column* counter_of(Word work) const;

  /// The seconds for one unit of `counter`, or for a step if that is null, over each interval.
  /// Empty where the clock is too coarse or too uneven to tell.
  [[nodiscard]] std::vector<double> paces(const Column* counter) const;
  [[nodiscard]] std::optional<double> usual_pace(const Column* counter) const;

  /// Whether most intervals hold an evaluation whose time is not known.
  [[nodiscard]] bool includes_evaluation() const;
  /// A bare counter may count samples, as in [640/60000]. Steps are logged at round intervals.
  [[nodiscard]] bool counts_steps() const;
  /// The usual number of steps from one row to the next; 0 if they never rise.
  [[nodiscard]] double steps_per_row() const { return steps_per_row_; }

 private:
  const StepTable& table_;
  const Column* clock_ = nullptr;
  double steps_per_row_ = 0;
};

/// The seconds in a column's unit, which are 1 where it names none.
[[nodiscard]] double seconds_per_unit(const StepTable::Column& column);

/// The median of the second half, which a warm-up does not reach. There must be a value.
[[nodiscard]] double usual(std::span<const double> values);

}  // namespace trainmark
