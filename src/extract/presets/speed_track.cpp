#include "extract/presets/speed_track.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "extract/lines/log_number.h"

namespace trainmark {
namespace {

/// Late in a run, neighbouring averages differ by less than their last digit. An interval grows
/// until it is this many times longer than what rounding may have added at one end.
constexpr double kLengthsOfRounding = 50;

/// A positive number, and how far rounding may have moved it.
struct Printed {
  double value = 0;
  double rounding = 0;
};

std::optional<Printed> printed_in(const Pattern& pattern, const char* group) {
  const auto text = pattern.group_named(group);
  const auto value = text ? read_log_number(*text) : std::nullopt;
  if (!text || !value || !std::isfinite(*value) || *value <= 0) return std::nullopt;
  return Printed{*value, rounding_of(*text)};
}

/// The seconds for one unit of work.
std::optional<Printed> pace_in(const Pattern& pattern) {
  if (const auto rate = printed_in(pattern, "rate")) {
    return Printed{1 / rate->value, rate->rounding / (rate->value * rate->value)};
  }
  if (const auto time = printed_in(pattern, "milliseconds")) {
    return Printed{time->value / 1000, time->rounding / 1000};
  }
  const auto seconds = printed_in(pattern, "seconds");
  return seconds ? seconds : printed_in(pattern, "pace");
}

/// From a number of seconds, or from a clock such as 1:02:03, which drops the fraction.
std::optional<Printed> elapsed_in(const Pattern& pattern) {
  const auto clock = pattern.group_named("clock");
  if (!clock) return printed_in(pattern, "elapsed");
  double seconds = 0;
  for (const std::string& part : split(*clock, ':')) {
    seconds = seconds * 60 + parse_number(part).value_or(0);
  }
  return Printed{seconds + 0.5, 0.5};
}

/// The time that an average over `count` units implies. The log's own time wins where it is finer,
/// or where the two disagree, as they do after a resume.
Printed time_so_far(double count, const Printed& pace, const std::optional<Printed>& elapsed) {
  const Printed implied{count * pace.value, count * pace.rounding};
  if (!elapsed) return implied;
  const bool agree =
      std::abs(implied.value - elapsed->value) <= implied.rounding + elapsed->rounding;
  return agree && implied.rounding < elapsed->rounding ? implied : *elapsed;
}

}  // namespace

bool SpeedTrack::add(const SpeedLine& line) {
  const Pattern& pattern = line.pattern;
  if (pattern.group_named("restart")) recent_steps_.fill(0);
  const auto pace = pace_in(pattern);
  if (!pace) return false;
  const auto rate = printed_in(pattern, "rate");
  const double printed = rate ? rate->value : line.is_rate ? 1 / pace->value : pace->value;
  const auto elapsed = elapsed_in(pattern);
  if (elapsed) longest_clock_ = std::max(longest_clock_, elapsed->value);

  if (line.running_average) {
    const double count = printed_in(pattern, "count").value_or(Printed{}).value - line.uncounted;
    if (count <= 0) return false;
    if (latest_ && latest_->count == count) {
      latest_printed_ = printed;
      return false;
    }
    const Printed time = time_so_far(count, *pace, elapsed);
    pass({count, time.value, time.rounding});
  } else {
    const auto step = pattern.group_named("step");
    if (step && !is_new_step(*step)) return false;
    step_seconds_.add(pace->value);
  }
  if (latest_printed_) printed_.add(*latest_printed_);
  latest_printed_ = printed;
  return true;
}

bool SpeedTrack::is_new_step(std::string_view step) {
  const size_t hash = std::hash<std::string_view>()(step);
  if (std::ranges::count(recent_steps_, hash) > 0) return false;
  recent_steps_[steps_seen_++ % recent_steps_.size()] = hash;
  return true;
}

void SpeedTrack::pass(const Mark& mark) {
  // A new epoch or a resume starts the counter or the clock anew.
  const bool goes_on = latest_ && mark.count > latest_->count &&
                       mark.seconds + mark.rounding >= latest_->seconds - latest_->rounding;
  latest_ = mark;
  if (!start_ || !goes_on) {
    start_ = mark;
    return;
  }
  const double seconds = mark.seconds - start_->seconds;
  const double step = seconds / (mark.count - start_->count);
  if (seconds >= kLengthsOfRounding * std::max(mark.rounding, start_->rounding) && seconds > 0) {
    step_seconds_.add(step);
    start_ = mark;
  } else if (seconds > longest_rough_seconds_ && seconds > 10 * mark.rounding) {
    longest_rough_seconds_ = seconds;
    longest_rough_ = step;
  }
}

void SpeedTrack::close() {
  if (latest_printed_) printed_.add(*latest_printed_);
  if (step_seconds_.size() == 0 && longest_rough_) step_seconds_.add(*longest_rough_);
}

}  // namespace trainmark
