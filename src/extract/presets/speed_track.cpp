#include "extract/presets/speed_track.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "extract/general/vocabulary.h"
#include "extract/lines/log_number.h"

namespace trainmark {
namespace {

/// A positive number.
std::optional<Printed> printed_in(const Pattern& pattern, const char* group) {
  const auto text = pattern.group_named(group);
  const auto value = text ? read_log_number(*text) : std::nullopt;
  if (!text || !value || !std::isnormal(1 / *value) || *value <= 0) return std::nullopt;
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

void MatchedLine::keep(std::string_view line, std::string_view number) {
  line_ = line;
  start_ = number.data() - line.data();
  end_ = start_ + number.size();
}

std::string MatchedLine::source() const {
  const std::string_view line = line_;
  std::string_view name = name_in(line.substr(0, start_));
  if (name.empty()) name = line.substr(start_, line.find_first_of(" ,]", end_) - start_);
  return source_of(fmt::format("\"{}\"", name), line);
}

bool SpeedTrack::add(const SpeedLine& line, std::string_view text) {
  const Pattern& pattern = line.pattern;
  if (pattern.group_named("restart")) recent_steps_.fill(0);
  const auto pace = pace_in(pattern);
  if (!pace) return false;
  const auto rate = printed_in(pattern, "rate");
  const double printed = rate ? rate->value : line.is_rate ? 1 / pace->value : pace->value;
  const auto elapsed = elapsed_in(pattern);
  for (const char* group : {"rate", "pace", "seconds", "milliseconds"}) {
    const auto number = pattern.group_named(group);
    if (!number) continue;
    matched_.keep(text, *number);
    break;
  }
  const auto step_rate = line.whole_run ? printed_in(pattern, "step_rate") : std::nullopt;
  if (step_rate && step_rate->rounding < 0.01 * step_rate->value) {
    steps_per_unit_ = step_rate->value * pace->value;
  }
  if (elapsed) longest_clock_ = std::max(longest_clock_, elapsed->value);

  if (line.running_average) {
    const double count = printed_in(pattern, "count").value_or(Printed{}).value - line.uncounted;
    if (count <= 0) return false;
    if (const auto& latest = intervals_.latest(); latest && latest->count == count) {
      latest_printed_ = printed;
      return false;
    }
    const Printed time = time_so_far(count, *pace, elapsed);
    intervals_.pass({count, time.value - paused_, time.rounding});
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

Speed SpeedTrack::close(const SpeedLine& line) {
  if (latest_printed_) printed_.add(*latest_printed_);
  Speed speed{.is_rate = line.is_rate,
              .unit = line.unit,
              .scope = line.scope,
              .printed = std::move(printed_),
              .source = matched_.source()};
  if (line.running_average) step_seconds_ = intervals_.close();
  if (!line.whole_run) speed.paces = std::move(step_seconds_);
  if (!line.warning.empty()) speed.warnings.push_back({NoticeCode::preset_caveat, line.warning});
  return speed;
}

}  // namespace trainmark
