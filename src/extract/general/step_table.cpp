#include "extract/general/step_table.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace trainmark {
namespace {

constexpr size_t kMostColumns = 24;
constexpr size_t kLongestExample = 1000;
/// Rows are thinned out in runs, so that most keep their neighbours for differences.
constexpr size_t kRun = 64;
constexpr Printed kEmpty{0, -1};

bool is_same_step(const StepTable::Row& a, const StepTable::Row& b) {
  return a.step == b.step && a.inner_step == b.inner_step && a.epoch == b.epoch;
}

double clock_of(const LineRecord& record) {
  const auto clock = std::ranges::find(record.values, Role::duration, &Value::role);
  return clock == record.values.end() ? 0 : clock->number.value;
}

template <typename T>
void keep_even_runs(std::vector<T>& all) {
  size_t kept = 0;
  for (size_t at = 0; at < all.size(); ++at) {
    if (at / kRun % 2 == 0) all[kept++] = all[at];
  }
  all.resize(kept);
  all.shrink_to_fit();
}

}  // namespace

StepTable::StepTable(const LineRecord& first)
    : is_bar(first.bar.has_value()),
      has_counter(first.step.has_value()),
      counter(first.counter),
      total(first.total) {}

bool StepTable::takes(const LineRecord& record) const {
  if (is_bar != record.bar.has_value() || has_counter != record.step.has_value()) return false;
  // Only its total tells one bare counter from another.
  return counter == record.counter && (!counter.empty() || total == record.total);
}

/// Another rank's line for a step that was seen. A counter that goes back to its first value, in a
/// log where no step came twice, has begun a new epoch.
bool StepTable::repeats(const Row& row) {
  if (steps > 0 && is_same_step(row, latest_)) return true;
  if (row.step == first_step_ && steps_of_pass_ >= 3 && !has_repeats_) return false;
  const size_t known = std::min(steps_of_pass_, recent_.size());
  const bool is_known = std::any_of(recent_.begin(), recent_.begin() + known,
                                    [&](const Row& seen) { return is_same_step(row, seen); });
  has_repeats_ = has_repeats_ || is_known;
  return is_known;
}

/// Where a log keeps only each epoch's last drawing, all have the same count.
bool StepTable::redraws(const Row& row, const LineRecord& record) const {
  if (steps == 0 || row.step != latest_.step) return false;
  if (steps_of_pass_ > 1 || row.step != total) return true;
  return record.epoch ? row.epoch == latest_.epoch
                      : columns.empty() || record.line == columns.front().line;
}

void StepTable::add(const LineRecord& record, double epoch, const Evaluations& evaluations,
                    size_t order) {
  const Row row{record.step.value_or(0), record.inner_step.value_or(0), epoch, evaluations};
  if (record.bar) label = std::max(label, *record.bar);
  says_training = says_training || record.phase == Phase::training || (record.epoch && record.step);
  const Phase heading = std::exchange(heading_, Phase::unknown);
  says_training = says_training || (heading == Phase::training && has_counter);
  if (steps == 0) first_order = order;
  last_order = order;
  total = std::max(total, record.total);
  // Ranks run ahead of each other, so only the lowest is followed.
  if (record.rank >= 0 && (rank_ < 0 || record.rank < rank_)) rank_ = record.rank;
  if (record.rank > rank_) return fill(record, false, false);
  if (is_bar ? redraws(row, record) : has_counter && repeats(row)) {
    return fill(record, false, latest_is_kept_ && is_same_step(row, latest_));
  }

  const bool goes_on =
      steps > 0 && (row.step > latest_.step || row.inner_step > latest_.inner_step);
  if (std::exchange(loss_is_waiting_, false) && goes_on) ++losses_inside;
  if (!goes_on) {
    passes_of_evaluation += heading == Phase::evaluation ? 1 : 0;
    passes += steps > 0 ? 1 : 0;
    steps_back += steps > 0 && row.epoch == latest_.epoch ? 1 : 0;
    steps_of_pass_ = 0;
    first_step_ = row.step;
    clock_ = 0;
  }
  if (is_bar) seconds += std::max(0.0, clock_of(record) - std::exchange(clock_, clock_of(record)));
  recent_[steps_of_pass_++ % recent_.size()] = row;
  latest_ = row;
  latest_is_kept_ = steps++ / kRun % stride_ == 0;
  if (latest_is_kept_) {
    rows.push_back(row);
    for (Column& column : columns) column.cells.push_back(kEmpty);
  }
  fill(record, true, latest_is_kept_);
}

void StepTable::fill(const LineRecord& record, bool is_new, bool is_kept) {
  uint32_t filled = 0;
  for (const Value& value : record.values) {
    auto column = std::ranges::find_if(columns, [&](const Column& known) {
      if (known.role != value.role || known.is_second != value.is_second) return false;
      return known.kind == value.kind || value.role == Role::moment ||
             known.kind->label == value.kind->label;
    });
    if (column == columns.end()) {
      if (columns.size() == kMostColumns) continue;
      column = columns.insert(column, {value.kind, value.role, value.is_clock, value.is_second,
                                       std::vector<Printed>(rows.size(), kEmpty)});
    }
    // Of two fields with one name the first counts: a second is an average, or of validation.
    const uint32_t bit = 1U << static_cast<uint32_t>(column - columns.begin());
    if ((std::exchange(filled, filled | bit) & bit) != 0) continue;
    const bool fills = is_kept && !column->has(rows.size() - 1);
    if (fills) column->cells.back() = value.number;
    if (is_new || fills || column->count == 0) {
      ++column->count;
      column->not_finite += std::isfinite(value.number.value) ? 0 : 1;
    }
    const bool is_speed = value.role == Role::rate || value.role == Role::pace;
    if (is_speed && is_kept && !fills && !is_bar && record.rank < 0) {
      const double ratio = value.number.value / column->cells.back().value;
      column->other_speeds += std::isnormal(ratio) ? std::log(ratio) : 0;
      column->other_line.assign(record.line, 0, kLongestExample);
      continue;
    }
    if (column->rank >= 0 && record.rank > column->rank) continue;
    column->rank = record.rank;
    column->last = value.number.value;
    column->line.assign(record.line, 0, kLongestExample);
  }
}

void StepTable::thin_out() {
  keep_even_runs(rows);
  for (Column& column : columns) keep_even_runs(column.cells);
  stride_ *= 2;
  latest_is_kept_ = false;
}

const StepTable::Column* StepTable::find(Role role) const {
  const auto found = std::ranges::find(columns, role, &Column::role);
  return found == columns.end() ? nullptr : &*found;
}

const StepTable::Column* StepTable::loss() const {
  size_t most = 0;
  for (const Column& column : columns) {
    if (column.role == Role::loss) most = std::max(most, column.count);
  }
  const Column* best = nullptr;
  size_t rivals = 0;
  for (const Column& column : columns) {
    if (column.role != Role::loss || 2 * column.count <= most) continue;
    if (best == nullptr || column.kind->merit > best->kind->merit) {
      best = &column;
      rivals = 0;
    } else if (column.kind->merit == best->kind->merit) {
      ++rivals;
    }
  }
  const bool is_one_of_parts = rivals > 0 && (best->kind->merit == 0 || best->kind->merit == 2);
  return is_one_of_parts ? nullptr : best;
}

}  // namespace trainmark
