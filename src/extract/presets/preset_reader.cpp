#include "extract/presets/preset_reader.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "extract/lines/log_number.h"
#include "stats/steady_state.h"

namespace trainmark {
namespace {

constexpr size_t kMostBars = 32;
/// Of a longer series only the start is searched for warm-up, and the median has no interval.
constexpr size_t kMostStepsInMemory = 200'000;
constexpr size_t kMostStepsStored = 10'000;
constexpr size_t kStepsThatShowWarmup = 3;

/// The plan's own rule for this metric of the preset, or else a plain one.
MetricRule rule_for(const MetricPlan& plan, const std::string& name) {
  for (const MetricRule& rule : plan.rules) {
    if (rule.source == Source::preset && rule.name == name) return rule;
  }
  return {.name = name, .source = Source::preset, .required = name != "loss"};
}

SteadyState settle(Series series, const MetricRule& rule) {
  const std::vector<double> head = series.load(kMostStepsInMemory);
  SteadyState state =
      steady_state(head, rule.warmup > 0 ? std::optional(rule.warmup) : std::nullopt);
  if (series.size() == head.size()) return state;
  series.first = state.warmup;
  return {.warmup = state.warmup,
          .usual = Estimate{.value = exact_quantile(series, 0.5), .n = series.size()}};
}

void read_steady_speed(const Series& series, const MetricRule& rule, bool is_rate,
                       Reading& reading) {
  const SteadyState state = settle(series, rule);
  Metric& metric = reading.metric;
  metric.value = is_rate ? 1 / state.usual.value : state.usual.value;
  metric.n = state.usual.n;
  if (state.usual.low && state.usual.high && *state.usual.low > 0) {
    metric.low = is_rate ? 1 / *state.usual.high : *state.usual.low;
    metric.high = is_rate ? 1 / *state.usual.low : *state.usual.high;
  }
  if (!is_rate && series.size() <= kMostStepsStored) {
    reading.steps = series.load();
    reading.warmup_steps = state.warmup;
  }
  if (state.drifting) {
    reading.warnings.push_back({NoticeCode::drifting,
                                metric.name + " never settled: it still drifts at the end",
                                "run longer"});
  }
  if (state.stalls > 0) {
    reading.warnings.push_back(
        {NoticeCode::stalls_in_log, fmt::format("the log shows {}, as saving or evaluating causes; "
                                                "{} is the median, which leaves that out",
                                                plural(state.stalls, "stall"), metric.name)});
  }
}

Reading read_speed(const MetricPlan& plan, const SpeedLine& line, const SpeedTrack& track) {
  const MetricRule rule = rule_for(plan, line.is_rate ? "throughput" : "step_seconds");
  Reading reading = empty_reading(rule);
  reading.metric.unit = line.unit;
  reading.metric.scope = line.scope;
  const Series printed{{&track.printed()}};
  const Series steps{{&track.step_seconds()}};
  if (plan.keep_values) reading.metric.values = printed.load();
  if (!line.warning.empty()) reading.warnings.push_back({NoticeCode::preset_caveat, line.warning});

  if (line.whole_run || steps.size() == 0) {
    reading.metric.value = reduce(printed, {.reduction = Reduction::final});
    reading.metric.n = 1;
    reading.warnings.push_back(
        {NoticeCode::covers_warmup, rule.name + " covers the whole run, so warm-up is inside it"});
  } else if (std::min(steps.size(), kMostStepsInMemory) <= rule.warmup) {
    reading.failure = too_few(rule, steps.size());
  } else {
    read_steady_speed(steps, rule, line.is_rate, reading);
    if (printed.size() < kStepsThatShowWarmup) {
      reading.warnings.push_back({NoticeCode::few_logged_steps,
                                  fmt::format("{} rests on {}, so warm-up may be inside it",
                                              rule.name, plural(printed.size(), "logged step"))});
    }
  }
  return reading;
}

Reading no_speed(const MetricPlan& plan, const PerStream<Excerpt>& excerpts) {
  const std::string nearest =
      nearest_line(excerpts[Stream::err].head_and_tail() + excerpts[Stream::out].head_and_tail(),
                   "throughput tokens samples images per_second /sec step iter time speed");
  const MetricRule rule = rule_for(plan, "throughput");
  if (nearest.empty()) return missing(rule, "no speed: the output is empty");
  return missing(
      rule,
      fmt::format("no speed that {} knows; the nearest line is: {}",
                  lowercase(plan.preset) == "auto" ? "a preset" : "preset " + plan.preset, nearest),
      "say what to read with --metric 'throughput=([\\d.]+) samples/s'");
}

}  // namespace

PresetReader::PresetReader(const std::vector<Preset>& presets) {
  for (const Preset& preset : presets) {
    if (preset.detect) watchers_.push_back({&preset, &*preset.detect});
    for (const SpeedLine& speed : preset.speeds) {
      watchers_.push_back({&preset, &speed.pattern, &speed});
    }
    for (const Pattern& loss : preset.losses) watchers_.push_back({&preset, &loss});
  }
}

std::vector<std::vector<std::string>> PresetReader::literals() const {
  std::vector<std::vector<std::string>> all;
  all.reserve(watchers_.size());
  for (const Watcher& watcher : watchers_) all.push_back(watcher.pattern->literals());
  return all;
}

bool PresetReader::see(Stream stream, size_t number, std::string_view line) {
  Watcher& watcher = watchers_[number];
  if ((watcher.detects() && watcher.has_matched) || !watcher.pattern->matches(line)) return false;
  watcher.has_matched = true;
  const std::optional<Pattern>& ignore = watcher.preset->ignore;
  if (watcher.detects() || (ignore && ignore->matches(line))) return false;

  if (watcher.speed == nullptr) {
    const auto loss = read_log_number(watcher.pattern->capture());
    if (!loss) return false;
    Losses& losses = watcher.losses[stream];
    losses.values.add(*loss);
    losses.not_finite += std::isfinite(*loss) ? 0 : 1;
    return std::exchange(losses.latest, *loss) != *loss;
  }
  auto& tracks = watcher.tracks[stream];
  const std::string_view bar = watcher.pattern->group_named("bar").value_or("");
  auto track = tracks.find(bar);
  if (track == tracks.end()) {
    if (tracks.size() == kMostBars) {
      tracks.erase(std::ranges::min_element(
          tracks, {}, [](const auto& entry) { return entry.second.longest_clock(); }));
    }
    track = tracks.try_emplace(std::string(bar)).first;
  }
  return track->second.add(*watcher.speed);
}

const SpeedTrack* PresetReader::Watcher::main_track() const {
  const auto weight = [](const SpeedTrack& track) {
    return std::pair(track.longest_clock(), track.printed().size());
  };
  const SpeedTrack* main = nullptr;
  for (const auto& bars : tracks) {
    for (const auto& [bar, track] : bars) {
      if (track.printed().size() == 0) continue;
      if (main == nullptr || weight(track) > weight(*main)) main = &track;
    }
  }
  return main;
}

const PresetReader::Losses& PresetReader::Watcher::main_losses() const {
  return *std::ranges::max_element(losses, {}, [](const Losses& l) { return l.values.size(); });
}

bool PresetReader::is_detected(const Preset* preset) const {
  return std::ranges::none_of(watchers_, [&](const Watcher& watcher) {
    return watcher.preset == preset && watcher.detects() && !watcher.has_matched;
  });
}

Reading PresetReader::read_loss(const MetricPlan& plan, const Preset* preferred) const {
  const MetricRule rule = rule_for(plan, "loss");
  const Watcher* chosen = nullptr;
  for (const Watcher& watcher : watchers_) {
    if (watcher.main_losses().values.size() == 0 || !is_detected(watcher.preset)) continue;
    if (chosen == nullptr || (watcher.preset == preferred && chosen->preset != preferred)) {
      chosen = &watcher;
    }
  }
  if (chosen == nullptr) return missing(rule, "the output has no training loss");
  const Losses& losses = chosen->main_losses();
  const Series series{{&losses.values}};
  Reading reading = empty_reading(rule);
  if (plan.keep_values) reading.metric.values = series.load();
  const double last = reduce(series, {.reduction = Reduction::final});
  if (!std::isfinite(last)) {
    reading.failure = not_finite("the last loss", last);
    return reading;
  }
  reading.metric.value = last;
  reading.metric.n = 1;
  if (losses.not_finite > 0) {
    reading.warnings.push_back(
        {NoticeCode::loss_recovered, fmt::format("the loss was not finite in {}, but came back",
                                                 plural(losses.not_finite, "line"))});
  }
  return reading;
}

std::vector<Reading> PresetReader::read(const MetricPlan& plan,
                                        const PerStream<Excerpt>& excerpts) {
  if (watchers_.empty()) return {};
  for (Watcher& watcher : watchers_) {
    for (auto& bars : watcher.tracks) {
      for (auto& [bar, track] : bars) track.close();
    }
    const SpeedTrack* track = watcher.main_track();
    if (track == nullptr || !is_detected(watcher.preset)) continue;
    return {read_speed(plan, *watcher.speed, *track), read_loss(plan, watcher.preset)};
  }
  return {no_speed(plan, excerpts), read_loss(plan, nullptr)};
}

}  // namespace trainmark
