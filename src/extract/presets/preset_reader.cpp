#include "extract/presets/preset_reader.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "extract/lines/log_number.h"

namespace trainmark {
namespace {

constexpr size_t kMostBars = 32;
/// A bar's clock shows whole seconds, so it says less of a shorter run than the summary does.
constexpr double kShortestUsefulBar = 10;

Reading no_speed(const MetricPlan& plan, const TableSpeed& doubt,
                 const PerStream<Excerpt>& excerpts) {
  const MetricRule rule = preset_rule(plan, "throughput");
  const std::string example = "--metric 'throughput=([\\d.]+) samples/s'";
  if (!doubt.doubt.empty()) {
    Reading reading = missing(
        rule, "no speed: " + doubt.doubt,
        "say what to read with " + (doubt.flags.empty() ? example : join(doubt.flags, " or ")));
    if (doubt.flags.size() > 1 && reading.failure) {
      reading.failure->reason.code = NoticeCode::ambiguous_log;
    }
    return reading;
  }
  const std::string nearest =
      nearest_line(excerpts[Stream::err].head_and_tail() + excerpts[Stream::out].head_and_tail(),
                   "throughput tokens samples images per_second /sec step iter time speed");
  if (nearest.empty()) return missing(rule, "no speed: the output is empty");
  return missing(
      rule,
      fmt::format("no speed that {} knows; the nearest line is: {}",
                  lowercase(plan.preset) == "auto" ? "a preset" : "preset " + plan.preset, nearest),
      "say what to read with " + example);
}

/// A rate over the whole run holds the warm-up. If the log has the steady speed too, that is given,
/// and in the same unit where the summary tells how many samples a step has.
std::optional<Speed> steady_speed_for(const Speed& whole, std::optional<double> steps_per_unit,
                                      GeneralReader::Choice choice) {
  std::optional<Speed>& steady = choice.found.speed;
  if (!steady || steady->printed.size() < 3) return std::nullopt;
  if (choice.table->is_bar) {
    if (choice.table->seconds < kShortestUsefulBar) return std::nullopt;
    // The summary's run and the bar's must be the same one.
    const double seconds = choice.table->total * usual_pace(whole) / steps_per_unit.value_or(NAN);
    if (std::abs(seconds - choice.table->seconds) > 0.3 * seconds) return std::nullopt;
    if (steps_per_unit) steady->warnings.clear();
  }
  if (!steps_per_unit || (steady->is_rate && steady->unit != "it/s")) return std::move(steady);
  Speed scaled{.unit = whole.unit,
               .scope = whole.scope,
               .source = fmt::format("{:.3g} samples a step by the summary, and {}",
                                     1 / *steps_per_unit, steady->source),
               .warnings = steady->warnings};
  for (const double pace : Series{{&steady->paces}}.load()) {
    scaled.paces.add(pace * *steps_per_unit);
    scaled.printed.add(1 / (pace * *steps_per_unit));
  }
  return scaled;
}

}  // namespace

PresetReader::PresetReader(const std::vector<Preset>& presets, bool keep_values)
    : presets_(presets), general_(keep_values) {
  using enum Watcher::Task;
  for (const Preset& preset : presets) {
    if (preset.detect) watchers_.push_back({detect, &preset, &*preset.detect});
    for (const SpeedLine& line : preset.speeds) {
      watchers_.push_back({speed, &preset, &line.pattern, &line});
      if (line.pause) watchers_.push_back({pause, &preset, &*line.pause});
    }
    for (const Pattern& pattern : preset.losses) watchers_.push_back({loss, &preset, &pattern});
    if (preset.reader == Preset::Reader::mlperf) watchers_.push_back({mlperf, &preset});
  }
  // It checks the other presets' figures too.
  if (!presets.empty()) watchers_.push_back({general});
}

std::vector<std::vector<std::string>> PresetReader::literals() const {
  std::vector<std::vector<std::string>> all;
  all.reserve(watchers_.size());
  for (const Watcher& watcher : watchers_) {
    all.push_back(watcher.pattern != nullptr              ? watcher.pattern->literals()
                  : watcher.task == Watcher::Task::mlperf ? MlperfEvents::literals()
                                                          : training_literals());
  }
  return all;
}

bool PresetReader::see(Stream stream, size_t number, std::string_view line) {
  using enum Watcher::Task;
  Watcher& watcher = watchers_[number];
  if (watcher.task == general) return general_.see(stream, line);
  if (watcher.task == mlperf) return mlperf_.see(line);
  if ((watcher.task == detect && watcher.has_matched) || !watcher.pattern->matches(line))
    return false;
  watcher.has_matched = true;
  const std::optional<Pattern>& ignore = watcher.preset->ignore;
  if (watcher.task == detect || (ignore && ignore->matches(line))) return false;
  if (watcher.task == speed) return watcher.add_speed(stream, line);
  if (watcher.task == loss) return watcher.add_loss(stream, line);
  const double seconds = read_log_number(watcher.pattern->capture()).value_or(0);
  for (auto& [bar, track] : watchers_[number - 1].tracks[stream]) {
    if (std::isfinite(seconds)) track.pause(seconds);
  }
  return false;
}

bool PresetReader::Watcher::add_loss(Stream stream, std::string_view line) {
  const auto loss = read_log_number(pattern->capture());
  if (!loss) return false;
  LossTrack& track = losses[stream];
  track.losses.printed.add(*loss);
  track.losses.not_finite += std::isfinite(*loss) ? 0 : 1;
  track.matched.keep(line, pattern->capture());
  return std::exchange(track.losses.last, *loss) != *loss;
}

bool PresetReader::Watcher::add_speed(Stream stream, std::string_view line) {
  auto& bars = tracks[stream];
  const std::string_view bar = pattern->group_named("bar").value_or("");
  auto track = bars.find(bar);
  if (track == bars.end()) {
    if (bars.size() == kMostBars) {
      bars.erase(std::ranges::min_element(
          bars, {}, [](const auto& entry) { return entry.second.longest_clock(); }));
    }
    track = bars.try_emplace(std::string(bar)).first;
  }
  return track->second.add(*speed, line);
}

SpeedTrack* PresetReader::Watcher::main_track() {
  const auto weight = [](const SpeedTrack& track) {
    return std::pair(track.longest_clock(), track.size());
  };
  SpeedTrack* main = nullptr;
  for (auto& bars : tracks) {
    for (auto& [bar, track] : bars) {
      if (track.size() == 0) continue;
      if (main == nullptr || weight(track) > weight(*main)) main = &track;
    }
  }
  return main;
}

PresetReader::LossTrack& PresetReader::Watcher::main_losses() {
  return *std::ranges::max_element(losses, {},
                                   [](const LossTrack& l) { return l.losses.printed.size(); });
}

bool PresetReader::is_detected(const Preset* preset) const {
  return std::ranges::none_of(watchers_, [&](const Watcher& watcher) {
    return watcher.preset == preset && watcher.task == Watcher::Task::detect &&
           !watcher.has_matched;
  });
}

std::optional<Speed> PresetReader::speed_by_patterns(const Preset& preset) {
  for (Watcher& watcher : watchers_) {
    SpeedTrack* track = watcher.preset == &preset ? watcher.main_track() : nullptr;
    if (track == nullptr) continue;
    Speed speed = track->close(*watcher.speed);
    if (watcher.speed->whole_run) {
      auto steady = steady_speed_for(speed, track->steps_per_unit(), general_.choose(false));
      return steady ? std::move(steady) : std::move(speed);
    }
    const StepTable* table =
        general_.table_with([&](std::string_view line) { return watcher.pattern->matches(line); });
    if (table != nullptr && !watcher.speed->running_average) {
      if (auto warning = check_against_clock(*table, speed)) speed.warnings.push_back(*warning);
    }
    return speed;
  }
  return std::nullopt;
}

PresetReader::Found PresetReader::find_speed() {
  using enum Preset::Reader;
  Found found;
  for (const Preset& preset : presets_) {
    if (!is_detected(&preset)) continue;
    found.speed = speed_by_patterns(preset);
    if (preset.reader == mlperf) found.speed = mlperf_.choose_speed(std::move(found.speed));
    if (!found.speed && (preset.reader == general || preset.reader == bars)) {
      GeneralReader::Choice choice = general_.choose(preset.reader == bars);
      found.speed = std::exchange(choice.found.speed, std::nullopt);
      found.table = choice.table;
      found.doubt = std::move(choice.found);
    }
    if (!found.speed) continue;
    found.preset = &preset;
    break;
  }
  return found;
}

/// Those of this preset, or of the first that has any if it is null.
std::optional<Losses> PresetReader::losses_by_patterns(const Preset* preset) {
  for (Watcher& watcher : watchers_) {
    LossTrack& track = watcher.main_losses();
    if (track.losses.printed.size() == 0 || !is_detected(watcher.preset)) continue;
    if (preset != nullptr && watcher.preset != preset) continue;
    track.losses.source = track.matched.source();
    return std::move(track.losses);
  }
  return std::nullopt;
}

Reading PresetReader::find_loss(const MetricPlan& plan, const Found& found) {
  std::optional<Losses> losses;
  if (found.table != nullptr && found.table->loss() != nullptr)
    losses = general_.losses(found.table);
  if (!losses && found.preset != nullptr) losses = losses_by_patterns(found.preset);
  if (!losses) losses = losses_by_patterns(nullptr);
  if (!losses) losses = general_.losses(found.table);
  if (!losses) return missing(preset_rule(plan, "loss"), "the output has no training loss");
  if (losses->steps.empty()) {
    // A pattern takes no counter, but the general reader may have seen the same lines.
    std::optional<Losses> counted = general_.losses(nullptr);
    if (counted && counted->steps.size() == losses->printed.size())
      losses->steps = std::move(counted->steps);
  }
  return read_loss(plan, *losses);
}

std::vector<Reading> PresetReader::read(const MetricPlan& plan,
                                        const PerStream<Excerpt>& excerpts) {
  if (presets_.empty()) return {};
  general_.close();
  const Found found = find_speed();
  std::vector<Reading> readings{
      found.speed ? read_speed(plan, *found.speed) : no_speed(plan, found.doubt, excerpts),
      find_loss(plan, found)};
  if (auto time = mlperf_.time_to_target(plan)) {
    // That is MLPerf's result, so a log with nothing else has an answer.
    if (!found.speed && time->metric.value) readings.erase(readings.begin());
    readings.insert(found.speed || !time->metric.value ? readings.end() : readings.begin(), *time);
  }
  for (Reading& reading : readings) reading.is_of_preset = true;
  return readings;
}

}  // namespace trainmark
