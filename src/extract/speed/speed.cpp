#include "extract/speed/speed.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "extract/lines/excerpt.h"
#include "stats/steady_state.h"

namespace trainmark {
namespace {

/// Of a longer series only the start is searched for warm-up, and the median has no interval.
constexpr size_t kMostStepsInMemory = 200'000;
constexpr size_t kMostStepsStored = 10'000;
constexpr size_t kStepsThatShowWarmup = 3;
constexpr size_t kWidestSource = 400;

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

}  // namespace

std::string source_of(std::string_view what, std::string_view line) {
  std::string shown = quotable(line);
  const auto are_spaces = [](char a, char b) { return a == ' ' && b == ' '; };
  shown.erase(std::unique(shown.begin(), shown.end(), are_spaces), shown.end());
  return fmt::format("{} in: {}", printable(what), shorten(shown, kWidestSource));
}

MetricRule preset_rule(const MetricPlan& plan, const std::string& name) {
  for (const MetricRule& rule : plan.rules) {
    if (rule.source == Source::preset && rule.name == name) return rule;
  }
  return {.name = name, .source = Source::preset, .required = name != "loss"};
}

Reading read_speed(const MetricPlan& plan, const Speed& speed) {
  const MetricRule rule = preset_rule(plan, speed.is_rate ? "throughput" : "step_seconds");
  Reading reading = empty_reading(rule);
  reading.metric.unit = speed.unit;
  reading.metric.scope = speed.scope;
  reading.metric.source = speed.source;
  reading.warnings = speed.warnings;
  const Series printed{{&speed.printed}};
  const Series steps{{&speed.paces}};
  if (plan.keep_values) reading.metric.values = printed.load();

  if (steps.size() == 0) {
    reading.metric.value = reduce(printed, {.reduction = Reduction::final});
    reading.metric.n = 1;
    reading.warnings.push_back(
        {NoticeCode::covers_warmup, rule.name + " covers the whole run, so warm-up is inside it"});
  } else if (std::min(steps.size(), kMostStepsInMemory) <= rule.warmup) {
    reading.failure = too_few(rule, steps.size());
  } else {
    read_steady_speed(steps, rule, speed.is_rate, reading);
    if (printed.size() < kStepsThatShowWarmup) {
      reading.warnings.push_back({NoticeCode::few_logged_steps,
                                  fmt::format("{} rests on {}, so warm-up may be inside it",
                                              rule.name, plural(printed.size(), "logged step"))});
    }
  }
  return reading;
}

Reading read_loss(const MetricPlan& plan, const Losses& losses) {
  Reading reading = empty_reading(preset_rule(plan, "loss"));
  if (plan.keep_values) reading.metric.values = Series{{&losses.printed}}.load();
  reading.losses = curve_of({{&losses.printed}}, losses.steps);
  if (!std::isfinite(losses.last)) {
    reading.failure = not_finite("the last loss", losses.last);
    return reading;
  }
  reading.metric.value = losses.last;
  reading.metric.n = 1;
  reading.metric.source = losses.source;
  if (losses.not_finite > 0) {
    reading.warnings.push_back(
        {NoticeCode::loss_recovered, fmt::format("the loss was not finite in {}, but came back",
                                                 plural(losses.not_finite, "line"))});
  }
  return reading;
}

double usual_pace(const Speed& speed) {
  if (speed.paces.size() > 0) return exact_quantile({{&speed.paces}, speed.paces.size() / 2}, 0.5);
  const double last = reduce({{&speed.printed}}, {.reduction = Reduction::final});
  return speed.is_rate ? 1 / last : last;
}

std::string describe_pace(const Speed& speed, double pace) {
  if (!speed.is_rate) return fmt::format("{:.4g} s a step", pace);
  return fmt::format("{:.6g} {}", 1 / pace, speed.unit.empty() ? "a second" : speed.unit);
}

}  // namespace trainmark
