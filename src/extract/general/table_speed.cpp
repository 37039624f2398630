#include "extract/general/table_speed.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/text.h"
#include "extract/general/column_paces.h"
#include "extract/general/suggested_flags.h"
#include "extract/general/table_clock.h"
#include "extract/speed/intervals.h"
#include "stats/summary.h"

namespace trainmark {
namespace {

using Column = StepTable::Column;

/// Two figures within this factor are of the same thing.
constexpr double kSameThing = 1.25;
/// Within this factor, it does not matter which of the two is read.
constexpr double kSameFigure = 1.04;
/// A step's time without a unit may be in milliseconds from here on.
constexpr double kMostPlainSeconds = 20;
/// A step's time without a unit may be in minutes or hours below this.
constexpr double kLeastPlainSeconds = 0.002;

constexpr std::pair<Word, std::string_view> kUnits[] = {{Word::tokens, "tokens/s"},
                                                        {Word::samples, "samples/s"},
                                                        {Word::frames, "frames/s"},
                                                        {Word::step, "it/s"}};

bool is_within(double factor, double a, double b) { return a <= b * factor && b <= a * factor; }

std::string unit_of(Word work) {
  const auto* found = std::ranges::find(kUnits, work, &std::pair<Word, std::string_view>::first);
  return found == std::end(kUnits) ? "" : std::string(found->second);
}

std::string quoted(const Column& column) {
  if (column.role == Role::moment) return "the timestamps";
  return column.kind->label.empty() ? "the clock" : fmt::format("\"{}\"", column.kind->label);
}

/// How much a column says of the speed, from the least to the most.
enum class Tier { none, bare_duration, rate_without_unit, step_rate, step_time, work_rate };

class SpeedFinder {
 public:
  explicit SpeedFinder(const StepTable& table) : table_(table), clock_(table) {}

  TableSpeed find() && {
    if (table_.is_bar) {
      read_bar();
    } else if (const std::vector<const Column*> best = best_columns(); !best.empty()) {
      read_best(best);
    }
    if (!found_.speed && found_.doubt.empty()) read_clock();
    if (found_.speed) found_.doubt.clear();
    const Column* time = table_.find(Role::duration);
    if (!found_.speed && found_.doubt.empty() && !table_.has_counter && time != nullptr &&
        time->count > 1 && !time->is_clock) {
      found_.doubt = quoted(*time) + " is a time, but no counter says of how many steps";
      found_.flags = {metric_flag(*time, "seconds")};
    }
    return std::move(found_);
  }

 private:
  [[nodiscard]] Tier tier_of(const Column& column) const {
    const Word work = column.kind->work;
    if (column.role == Role::duration) {
      return table_.has_counter && !clock_.accumulates(column) ? Tier::bare_duration : Tier::none;
    }
    if (column.role != Role::rate && column.role != Role::pace) return Tier::none;
    if (work == Word::unknown) return Tier::rate_without_unit;
    if (work != Word::step) return Tier::work_rate;
    // `time/batch: 7` counts batches.
    const bool is_count = column.kind->seconds == 0 && clock_.accumulates(column) &&
                          column.last == std::floor(column.last);
    if (column.role == Role::rate) return Tier::step_rate;
    return is_count ? Tier::none : Tier::step_time;
  }

  /// Keras prints its step time only when an epoch is over.
  [[nodiscard]] bool ends_a_pass(const Column& column) const {
    return table_.has_counter && table_.counter.empty() && column.has(table_.rows.size() - 1) &&
           table_.rows.back().step == table_.total;
  }

  /// ESPnet's iter_time is the wait for data, as its longer forward_time shows.
  [[nodiscard]] bool is_shorter_than_a_part(const Column& time) const {
    if (time.role == Role::rate || time.kind->work == Word::samples) return false;
    return std::ranges::any_of(table_.columns, [&](const Column& part) {
      if (part.role != Role::part_time || 2 * part.count < time.count) return false;
      if ((part.kind->seconds == 0) != (time.kind->seconds == 0) || clock_.accumulates(part))
        return false;
      const Paces parts = paces_in(part);
      return !parts.rows.empty() && parts.level() > kSameThing * paces_in(time).level();
    });
  }

  /// The fields that have the best claim to be the speed.
  [[nodiscard]] std::vector<const Column*> best_columns() const {
    std::vector<const Column*> columns;
    size_t most = 0;
    for (const Column& column : table_.columns) {
      const size_t needed = column.role == Role::duration
                                ? (table_.steps + 1) / 2
                                : std::min<size_t>(table_.steps, ends_a_pass(column) ? 1 : 2);
      if (column.count < needed || tier_of(column) == Tier::none || paces_in(column).rows.empty())
        continue;
      if (is_shorter_than_a_part(column)) continue;
      columns.push_back(&column);
      most = std::max(most, column.count);
    }
    std::erase_if(columns, [&](const Column* column) { return 3 * column->count < most; });
    const auto claim = [&](const Column* column) {
      const FieldKind& kind = *column->kind;
      return std::tuple(tier_of(*column), kind.merit, !kind.is_mean,
                        scope_of(*column) == Scope::global, kind.scope == Scope::per_device,
                        kind.work == Word::tokens, kind.seconds > 0);
    };
    if (columns.empty()) return {};
    const auto best = claim(*std::ranges::max_element(columns, {}, claim));
    std::erase_if(columns, [&](const Column* column) { return claim(column) != best; });
    return columns;
  }

  /// A rate is of all devices if the line has the same one for each device beside it.
  [[nodiscard]] Scope scope_of(const Column& column) const {
    const FieldKind& kind = *column.kind;
    if (kind.work == Word::step || column.role == Role::duration) return Scope::global;
    if (kind.scope != Scope::unknown) return kind.scope;
    for (const Column& other : table_.columns) {
      if (other.role != Role::rate || other.kind->scope != Scope::per_device) continue;
      if (other.kind->work != kind.work || !(other.last > 0)) continue;
      const double devices = column.last / other.last;
      if (devices > 0.5 && is_within(kSameFigure, devices, std::round(devices)))
        return Scope::global;
    }
    return Scope::unknown;
  }

  bool has_rival(const Column& column, const std::vector<const Column*>& best) {
    const double level = paces_in(column).level();
    for (const Column* rival : best) {
      if (is_within(kSameFigure, paces_in(*rival).level(), level)) continue;
      found_.doubt =
          fmt::format("{} and {} could each be the speed", quoted(column), quoted(*rival));
      found_.flags = {
          speed_flag(column, rival->is_second ? "^.*?" : ""),
          speed_flag(*rival, rival->is_second ? pattern_for(column.kind->label) + ".*?" : "")};
      return true;
    }
    const double factor = std::exp(column.other_speeds / static_cast<double>(column.count));
    if (is_within(kSameThing, factor, 1)) return false;
    found_.doubt =
        fmt::format("each step has two lines, with different figures for {}", quoted(column));
    found_.flags = {speed_flag(column, distinguishing_start(column.line, column.other_line))};
    add_once(found_.flags,
             speed_flag(column, distinguishing_start(column.other_line, column.line)));
    return true;
  }

  void read_best(const std::vector<const Column*>& best) {
    const Column& column = *best.front();
    if (has_rival(column, best)) return;
    found_.flags = {speed_flag(column)};
    Paces paces = paces_in(column);
    const bool is_step_time = column.role == Role::duration ||
                              (column.role == Role::pace && column.kind->work == Word::step);
    if (is_step_time ? !make_step_times(column, paces) : !is_a_series()) return;
    const Word work = is_step_time ? Word::step : column.kind->work;
    Speed& speed = begin(!is_step_time, work, scope_of(column), column, quoted(column));
    found_.is_printed = true;
    const bool is_averaged = undo_running_mean(column, paces, work, speed);
    if (!is_averaged && paces.is_coarse() && work == Word::step) refine(column, paces, speed);
    finish(paces, speed);
    if (!is_averaged) infer_scope_and_check(work, speed);
    std::ranges::move(assumed_, std::back_inserter(speed.warnings));
  }

  /// A lone line without a counter is a summary, and nothing says of which steps.
  [[nodiscard]] bool is_a_series() const { return table_.has_counter || table_.steps > 1; }

  Speed& begin(bool is_rate, Word work, Scope scope, const Column& example, std::string_view what) {
    return found_.speed.emplace(Speed{.is_rate = is_rate,
                                      .unit = is_rate ? unit_of(work) : "s",
                                      .scope = scope,
                                      .source = source_of(what, example.line)});
  }

  static void finish(const Paces& paces, Speed& speed) {
    for (const double value : speed.is_rate ? paces.as_rates : paces.seconds)
      speed.printed.add(value);
    if (speed.paces.size() > 0) return;
    for (const double pace : paces.seconds) speed.paces.add(pace);
  }

  /// Takes the speed from the clock. False if that cannot tell.
  bool use_clock(const Column* counter, Speed& speed) const {
    const std::vector<double> paces = clock_.paces(counter);
    if (paces.empty()) return false;
    for (const double pace : paces) speed.paces.add(pace);
    const Column& clock = *clock_.column();
    const std::string count = counter != nullptr ? quoted(*counter) : "the counter";
    speed.source =
        source_of(fmt::format("differences of {} and {}", count, quoted(clock)), clock.line);
    if (counter != nullptr && speed.scope == Scope::unknown) speed.scope = counter->kind->scope;
    if (clock_.includes_evaluation()) {
      speed.warnings.push_back({NoticeCode::reading_assumed,
                                "evaluation ran between most of the lines that were timed, and its "
                                "time is inside the speed"});
    }
    return true;
  }

  /// The time of a step that the printed time to the end implies.
  [[nodiscard]] std::optional<double> step_by_time_left() const {
    const Column* left = table_.find(Role::remaining);
    if (left == nullptr || table_.passes > 1) return std::nullopt;
    std::vector<double> steps;
    for (size_t row = 0; row < table_.rows.size(); ++row) {
      const double steps_left = table_.total - table_.rows[row].step;
      if (!left->has(row) || steps_left <= 0) continue;
      steps.push_back(left->cells[row].value * seconds_per_unit(*left) / steps_left);
    }
    return steps.empty() ? std::nullopt : std::optional(usual(steps));
  }

  /// Finds out whether a printed time is in seconds, and of one step or of all since the last line.
  /// False where nothing tells.
  bool make_step_times(const Column& column, Paces& paces) {
    if (!is_a_series()) return false;
    add_up_inner_steps(column, paces);
    const bool has_unit = column.kind->seconds > 0 || column.is_clock;
    const double steps = clock_.steps_per_row();
    const bool may_span = steps > 1 && column.role == Role::duration;
    const auto measured = clock_.usual_pace(nullptr);
    for (const std::optional<double> step : {measured, step_by_time_left()}) {
      for (const double unit : {1.0, 1e-3}) {
        for (const double span : {1.0, steps}) {
          if (!step || (has_unit && unit != 1) || span < 1) continue;
          if (!is_within(kSameThing, paces.level() * unit / span, *step)) continue;
          paces.scale(unit / span);
          return true;
        }
      }
    }
    // A line that has the loader's time as well gives both for one step.
    const bool is_of_a_step = column.role == Role::pace || table_.find(Role::part_time) != nullptr;
    if (!is_of_a_step && (measured || steps == 0)) return false;
    if (may_span && !is_of_a_step) {
      if (column.kind->seconds != 1e-3) {
        found_.doubt = fmt::format(
            "{} could be the time of one step, or of the {:g} since the line "
            "before",
            quoted(column), steps);
        found_.flags.push_back(metric_flag(column, fmt::format("seconds_for_{:.0f}_steps", steps)));
        return false;
      }
      assume(
          fmt::format("{} is taken as the time of one step, and not of the {:g} since the line "
                      "before",
                      quoted(column), steps));
    }
    if (may_span && is_of_a_step) {
      assume(
          fmt::format("{} is taken as the time of one step, as the loader's time stands beside it",
                      quoted(column)));
    }
    if (has_unit) return true;
    if (paces.level() >= kMostPlainSeconds) {
      if (measured) return false;
      found_.doubt = quoted(column) + " could be in seconds or in milliseconds";
      found_.flags.push_back(metric_flag(column, "step_ms"));
      return false;
    }
    assume(quoted(column) + " has no unit, and is taken as seconds");
    return true;
  }

  void assume(std::string what) {
    assumed_.push_back({NoticeCode::reading_assumed, std::move(what)});
  }

  /// In `iter 4 step 2 | iter time: 250 ms` a step is all of its iterations.
  void add_up_inner_steps(const Column& column, Paces& paces) const {
    const StepTable::Row& first = table_.rows.front();
    const StepTable::Row& last = table_.rows.back();
    const std::string& word = column.kind->step_word;
    if (word.empty() || word == table_.counter || last.step <= first.step) return;
    const double inner =
        std::round((last.inner_step - first.inner_step) / (last.step - first.step));
    if (inner < 2 || table_.passes > 1) return;
    Paces sums;
    for (size_t at = 0, end = 0; at < paces.rows.size(); at = end) {
      const auto step_at = [&](size_t place) { return table_.rows[paces.rows[place]].step; };
      while (end < paces.rows.size() && step_at(end) == step_at(at)) ++end;
      sums.rows.push_back(paces.rows[at]);
      sums.seconds.push_back(inner *
                             trainmark::mean(std::span(paces.seconds).subspan(at, end - at)));
      sums.roundings.push_back(inner * paces.roundings[at]);
    }
    paces = std::move(sums);
  }

  /// Whether the printed speed is the work so far over the time so far, counted from `before`.
  [[nodiscard]] bool is_mean_by_clock(const Paces& paces, const Column* counter,
                                      double before) const {
    const Column* clock = clock_.column();
    if (clock == nullptr || clock->role == Role::moment) return false;
    const double unit = seconds_per_unit(*clock);
    size_t fits = 0;
    for (size_t at = 0; at < paces.rows.size(); ++at) {
      const size_t row = paces.rows[at];
      const double count =
          (counter != nullptr ? counter->cells[row].value : table_.rows[row].step) - before;
      const double seconds = clock->cells[row].value * unit;
      const double slack =
          2 * clock->cells[row].rounding * unit + count * paces.roundings[at] + 0.02 * seconds;
      fits += std::abs(count * paces.seconds[at] - seconds) <= slack ? 1 : 0;
    }
    return 5 * fits >= 4 * paces.rows.size();
  }

  /// A mean since the start creeps towards the true speed for ever, while the differences of the
  /// time that it implies stand still. Returns those differences if the values have that shape.
  [[nodiscard]] std::vector<double> undone_by_shape(const Paces& paces) const {
    constexpr size_t kFewest = 5;
    if (!table_.has_counter || paces.rows.size() < kFewest) return {};
    const double drift = paces.seconds[1] / paces.seconds.back() - 1;
    Intervals intervals(200, 100);
    size_t against = 0;
    for (size_t at = 0; at < paces.rows.size(); ++at) {
      const double step = table_.rows[paces.rows[at]].step;
      // A counter that begins at 0 is one behind the steps done.
      const double count = step + (table_.rows.front().step == 0 ? 1 : 0);
      intervals.pass({count, count * paces.seconds[at], count * paces.roundings[at]});
      const bool goes_on = at > 0 && step > table_.rows[paces.rows[at - 1]].step;
      against += goes_on && (paces.seconds[at - 1] - paces.seconds[at]) * drift < 0 ? 1 : 0;
    }
    const Samples samples = intervals.close();
    std::vector<double> undone = Series{{&samples}}.load();
    if (undone.empty() || 10 * against > paces.rows.size()) return {};
    const double gap = std::abs(paces.level() / usual(undone) - 1);
    const double noise = robust_deviation(undone) / usual(undone);
    if (gap < 0.01 || noise > std::min(0.1, std::abs(drift) / 3)) undone.clear();
    return undone;
  }

  bool undo_running_mean(const Column& column, const Paces& paces, Word work, Speed& speed) const {
    for (const auto& [counted, unit] : kUnits) {
      const Column* counter = counted == Word::step ? nullptr : clock_.counter_of(counted);
      if (counted != work && (work != Word::unknown || counter == nullptr)) continue;
      if (counter == nullptr && counted != Word::step) continue;
      if (!is_mean_by_clock(paces, counter, 0) || !use_clock(counter, speed)) continue;
      if (speed.is_rate) speed.unit = unit;
      return true;
    }
    const std::vector<double> undone = undone_by_shape(paces);
    if (undone.empty()) return false;
    const Column* counter = clock_.counter_of(work);
    const auto measured =
        work == Word::step || counter != nullptr ? clock_.usual_pace(counter) : std::nullopt;
    if (measured && is_within(kSameThing, *measured, usual(undone)))
      return use_clock(counter, speed);
    for (const double pace : undone) speed.paces.add(pace);
    speed.source =
        source_of(fmt::format("differences of the running mean {}", quoted(column)), column.line);
    return true;
  }

  /// `1s/step` may be 1.4, and the clock or the time of a whole pass says so.
  void refine(const Column& column, const Paces& paces, Speed& speed) const {
    const double slack = 1 + 2 * paces.roundings.back() / paces.seconds.back();
    const auto measured = clock_.usual_pace(nullptr);
    if (measured && is_within(slack, *measured, paces.level()) && use_clock(nullptr, speed)) return;
    if (const Column* time = table_.find(Role::duration)) {
      for (size_t at = 0; at < paces.rows.size(); ++at) {
        const size_t row = paces.rows[at];
        const double unit = seconds_per_unit(*time) / table_.total;
        if (table_.rows[row].step != table_.total || !time->has(row)) continue;
        const double pace = time->cells[row].value * unit;
        if (time->cells[row].rounding * unit > paces.roundings[at] / 2) continue;
        if (is_within(slack, pace, paces.seconds[at])) speed.paces.add(pace);
      }
      if (speed.paces.size() > 0) {
        speed.source = source_of("the time of each pass, over its steps", time->line);
        return;
      }
    }
    speed.warnings.push_back(
        {NoticeCode::reading_assumed, fmt::format("{} has few digits, so it may be off by {:.0f}%",
                                                  quoted(column), 50 * (slack - 1))});
  }

  /// The count of all tokens so far shows whether a rate is of all devices or of one.
  void infer_scope_and_check(Word work, Speed& speed) const {
    const Column* counter = clock_.counter_of(work);
    const auto measured = counter != nullptr ? clock_.usual_pace(counter) : std::nullopt;
    if (measured && speed.scope == Scope::unknown && counter->kind->scope == Scope::global) {
      const double devices = usual_pace(speed) / *measured;
      if (is_within(kSameThing, devices, 1)) speed.scope = Scope::global;
      if (devices > 1.5 && is_within(1.1, devices, std::exp2(std::round(std::log2(devices))))) {
        speed.scope = Scope::per_device;
      }
    }
    if (auto warning = check_against_clock(table_, speed)) speed.warnings.push_back(*warning);
  }

  void read_bar() {
    // A bar flips between it/s and s/it. Its own rate has no name.
    Paces paces;
    const Column* example = nullptr;
    for (size_t row = 0; row < table_.rows.size(); ++row) {
      for (const Column& column : table_.columns) {
        const bool is_speed = column.role == Role::rate || column.role == Role::pace;
        if (!is_speed || !column.kind->name.empty() || !column.has(row)) continue;
        paces.add(row, column);
        example = &column;
        break;
      }
    }
    if (paces.rows.empty()) {
      if (table_.label != BarLabel::training) found_.doubt = "the bar shows no rate of steps";
      return;
    }
    const Word work = example->kind->work;
    found_.flags = {"--metric " + shell_quote(fmt::format(
                                      "{}=/{:.0f}\\b.*?([\\d.]+) ?{}",
                                      example->role == Role::rate ? "throughput" : "step_seconds",
                                      table_.total, pattern_for(example->kind->unit)))};
    Speed& speed = begin(true, work, work == Word::step ? Scope::global : Scope::unknown, *example,
                         "the rate of the bar");
    found_.is_printed = true;
    const auto measured = clock_.usual_pace(nullptr);
    const bool is_averaged = measured && !is_within(kSameFigure, *measured, paces.level()) &&
                             (is_mean_by_clock(paces, nullptr, 0) ||
                              is_mean_by_clock(paces, nullptr, table_.rows.front().step)) &&
                             use_clock(nullptr, speed);
    if (!is_averaged && paces.is_coarse()) refine(*example, paces, speed);
    finish(paces, speed);
    if (work == Word::step && !is_averaged) infer_scope_and_check(work, speed);
  }

  void read_clock() {
    const Column* clock = clock_.column();
    if (clock == nullptr) return;
    const Column* counter = nullptr;
    if (!clock_.counts_steps()) {
      counter = clock_.counter_of(Word::tokens);
      if (counter == nullptr) counter = clock_.counter_of(Word::samples);
      if (counter == nullptr) return;
    }
    Speed& speed = counter != nullptr ? begin(true, counter->kind->work, Scope::unknown, *clock, "")
                                      : begin(false, Word::step, Scope::global, *clock, "");
    if (!use_clock(counter, speed)) {
      found_.speed.reset();
      found_.doubt = quoted(*clock) + " cannot time so short or so uneven a run";
      found_.flags.clear();
      return;
    }
    Series{{&speed.paces}}.visit([&](std::span<const double> paces) {
      for (const double pace : paces) speed.printed.add(speed.is_rate ? 1 / pace : pace);
    });
    if (clock->role != Role::duration || clock->is_clock || clock->kind->seconds > 0) return;
    if (counter == nullptr && usual_pace(speed) < kLeastPlainSeconds) {
      found_.speed.reset();
      found_.doubt = quoted(*clock) + " has no unit, and grows too slowly to be in seconds";
      return;
    }
    speed.warnings.push_back(
        {NoticeCode::reading_assumed, quoted(*clock) + " has no unit, and is taken as seconds"});
  }

  const StepTable& table_;
  TableClock clock_;
  TableSpeed found_;
  Notices assumed_;
};

}  // namespace

TableSpeed speed_of(const StepTable& table) {
  return table.rows.empty() ? TableSpeed() : SpeedFinder(table).find();
}

std::optional<Notice> check_against_clock(const StepTable& table, const Speed& speed) {
  if (speed.scope == Scope::per_device) return std::nullopt;
  const TableClock clock(table);
  const Column* counter = nullptr;
  if (speed.is_rate && speed.unit != unit_of(Word::step)) {
    for (const auto& [work, unit] : kUnits) {
      if (unit == speed.unit) counter = clock.counter_of(work);
    }
    if (counter == nullptr) return std::nullopt;
  }
  const auto measured = clock.usual_pace(counter);
  if (!measured || is_within(kSameThing, *measured, usual_pace(speed))) return std::nullopt;
  return Notice{NoticeCode::clock_disagrees,
                fmt::format("the log prints {}, but its counter and {} give {}",
                            describe_pace(speed, usual_pace(speed)), quoted(*clock.column()),
                            describe_pace(speed, *measured)),
                *measured > usual_pace(speed) ? "the printed figure leaves out some of the time"
                                              : "check what the printed figure counts"};
}

}  // namespace trainmark
