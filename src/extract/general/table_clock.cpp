#include "extract/general/table_clock.h"

#include <algorithm>

#include "extract/speed/intervals.h"
#include "stats/summary.h"

namespace trainmark {
namespace {

constexpr double kDay = 86400;
// Lengths of an interval, in what rounding may add at one end: 20 s and 100 s for whole seconds.
constexpr double kShortestInterval = 40;
constexpr double kLongestInterval = 200;
constexpr double kIntervalsWanted = 6;

double latest_rounding(const StepTable::Column& column) {
  const auto last = std::find_if(column.cells.rbegin(), column.cells.rend(),
                                 [](const Printed& cell) { return cell.rounding >= 0; });
  return last == column.cells.rend() ? HUGE_VAL : last->rounding * seconds_per_unit(column);
}

/// Output that a pipe held back gets its timestamps in bursts.
bool is_even(std::span<const double> paces) {
  const auto later = paces.subspan(paces.size() / 4);
  return later.size() < 4 || quantile(later, 0.75) < 3 * quantile(later, 0.25);
}

}  // namespace

double seconds_per_unit(const StepTable::Column& column) {
  const bool has_unit = !column.is_clock && column.role != Role::moment && column.kind->seconds > 0;
  return has_unit ? column.kind->seconds : 1;
}

double usual(std::span<const double> values) { return median(values.subspan(values.size() / 2)); }

TableClock::TableClock(const StepTable& table) : table_(table) {
  std::vector<double> rises;
  for (size_t row = 1; row < table.rows.size(); ++row) {
    const double rise = table.rows[row].step - table.rows[row - 1].step;
    if (rise > 0) rises.push_back(rise);
  }
  if (!rises.empty()) steps_per_row_ = median(rises);
  for (const Column& column : table.columns) {
    if (2 * column.count < table.steps) continue;
    const bool is_elapsed = column.role == Role::duration && (table.is_bar || accumulates(column));
    if (!is_elapsed && (column.role != Role::moment || table.is_bar)) continue;
    if (clock_ == nullptr || latest_rounding(column) < latest_rounding(*clock_) ||
        (latest_rounding(column) == latest_rounding(*clock_) && clock_->role == Role::moment)) {
      clock_ = &column;
    }
  }
}

bool TableClock::accumulates(const Column& column) const {
  size_t rises = 0;
  size_t falls = 0;
  double growth = 0;
  double most = 0;
  std::optional<size_t> before;
  for (size_t row = 0; row < table_.rows.size(); ++row) {
    if (!column.has(row)) continue;
    const double value = column.cells[row].value;
    most = std::max(most, value);
    if (before && table_.rows[row].step >= table_.rows[*before].step) {
      const double change = value - column.cells[*before].value;
      rises += change > 0 ? 1 : 0;
      falls += change < 0 ? 1 : 0;
      growth += std::max(change, 0.0);
    }
    before = row;
  }
  // A step's time can rise a few times by chance, but not far. A requeue sets a clock back once.
  const bool is_far = growth > 0.2 * most;
  return rises >= (is_far ? 2 : 8) && 6 * falls <= rises;
}

const TableClock::Column* TableClock::counter_of(Word work) const {
  const auto found = std::ranges::find_if(table_.columns, [&](const Column& column) {
    return column.role == Role::work && column.kind->work == work && accumulates(column);
  });
  return found == table_.columns.end() ? nullptr : &*found;
}

bool TableClock::counts_steps() const {
  constexpr double kRound[] = {1, 2, 5, 10, 20, 25, 50, 100, 200, 250, 500};
  return table_.is_bar || !table_.counter.empty() || std::ranges::count(kRound, steps_per_row_) > 0;
}

std::vector<double> TableClock::paces(const Column* counter) const {
  if (counter == nullptr && !counts_steps()) return {};
  // Ranks without a prefix that run ahead of each other make nonsense of differences.
  if (clock_ == nullptr || (table_.has_counter && 3 * table_.steps_back > table_.steps)) return {};
  const double unit = seconds_per_unit(*clock_);
  // A clock that is named for training stands still during evaluation. The Trainer's does not.
  const bool counts_evaluation =
      clock_->kind->phase != Phase::training || clock_->kind->name.ends_with("runtime");
  std::vector<Intervals::Mark> marks;
  double days = 0;
  double span = 0;
  for (size_t row = 0; row < table_.rows.size(); ++row) {
    if (!clock_->has(row) || (counter != nullptr && !counter->has(row))) continue;
    const Printed& time = clock_->cells[row];
    Intervals::Mark mark{counter != nullptr ? counter->cells[row].value : table_.rows[row].step,
                         time.value * unit + days, time.rounding * unit};
    if (counts_evaluation) mark.seconds -= table_.rows[row].evaluations.seconds;
    if (!marks.empty()) {
      if (clock_->role == Role::moment && mark.seconds < marks.back().seconds - kDay / 2) {
        days += kDay;
        mark.seconds += kDay;
      }
      const double seconds = mark.seconds - marks.back().seconds;
      const double work = mark.count - marks.back().count;
      if (work == 0) continue;
      if (work > 0 && seconds > 0) span += seconds;
      // A count such as 1.2M is rounded too.
      if (counter != nullptr && work > 0 && seconds > 0 && counter->cells[row].rounding > 0.5) {
        mark.rounding += counter->cells[row].rounding * seconds / work;
      }
    }
    marks.push_back(mark);
  }
  if (marks.empty()) return {};
  const double length = span / kIntervalsWanted / std::max(marks.back().rounding, 1e-9);
  Intervals intervals(std::clamp(length, kShortestInterval, kLongestInterval), kShortestInterval);
  for (const Intervals::Mark& mark : marks) intervals.pass(mark);
  const Samples samples = intervals.close();
  std::vector<double> paces = Series{{&samples}}.load();
  if (!is_even(paces)) paces.clear();
  return paces;
}

std::optional<double> TableClock::usual_pace(const Column* counter) const {
  const std::vector<double> all = paces(counter);
  return all.empty() ? std::nullopt : std::optional(usual(all));
}

bool TableClock::includes_evaluation() const {
  size_t intervals = 0;
  for (size_t row = 1; row < table_.rows.size(); ++row) {
    const Evaluations& before = table_.rows[row - 1].evaluations;
    const Evaluations& after = table_.rows[row].evaluations;
    intervals += after.count > before.count && after.seconds == before.seconds ? 1 : 0;
  }
  return clock_ != nullptr && clock_->kind->phase != Phase::training &&
         2 * intervals >= table_.rows.size();
}

}  // namespace trainmark
