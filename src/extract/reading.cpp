#include "extract/reading.h"

#include <cmath>

#include "base/text.h"
#include "core/users_metric.h"

namespace trainmark {

Reading empty_reading(const MetricRule& rule) {
  return {.metric = Metric{.name = rule.name,
                           .unit = rule.unit,
                           .scope = rule.scope,
                           .better = rule.better.value_or(usual_direction(rule.name, rule.unit))},
          .required = rule.required};
}

Reading missing(const MetricRule& rule, std::string cause, std::string hint) {
  Reading reading = empty_reading(rule);
  reading.failure =
      Failure{Outcome::no_metric, {NoticeCode::metric_missing, std::move(cause), std::move(hint)}};
  return reading;
}

LossCurve curve_of(const Series& losses, std::span<const double> steps) {
  LossRecorder recorder;
  size_t count = 0;
  losses.visit([&](std::span<const double> block) {
    for (const double loss : block) {
      recorder.add({count < steps.size() ? steps[count] : static_cast<double>(count + 1), 0, loss});
      ++count;
    }
  });
  return recorder.curve();
}

bool is_loss(std::string_view name) { return contains(lowercase(name), "loss"); }

Failure not_finite(const std::string& name, double sample) {
  const std::string cause = fmt::format("{} was {}", name, std::isnan(sample) ? "NaN" : "infinite");
  if (is_loss(name)) return {Outcome::diverged, {NoticeCode::not_finite, cause}};
  return {std::isnan(sample) ? Outcome::diverged : Outcome::no_metric,
          {NoticeCode::not_finite, cause,
           "if that is normal in the first steps, leave them out with `warmup`"}};
}

Failure too_few(const MetricRule& rule, size_t found) {
  return {Outcome::no_metric,
          {NoticeCode::metric_missing,
           fmt::format("{} has {}, but needs more than {}", rule.name, plural(found, "sample"),
                       rule.warmup + rule.skip),
           "run more steps, or lower `skip` or `warmup`"}};
}

Reading read_series(const MetricRule& rule, Series series, bool keep_values) {
  const size_t found = series.size();
  Reading reading = empty_reading(rule);
  if (keep_values) reading.metric.values = series.load();
  if (is_among(lowercase(rule.name), {"loss", "train_loss"})) reading.losses = curve_of(series);
  series.first = rule.warmup;
  if (series.size() <= rule.skip) {
    reading.failure = too_few(rule, found);
  } else if (const auto sample = first_not_finite(series)) {
    reading.failure = not_finite(rule.name, *sample);
  } else {
    reading.metric.value = reduce(series, rule);
    const bool is_one = rule.reduction == Reduction::first || rule.reduction == Reduction::final;
    reading.metric.n =
        is_one ? 1 : series.size() - (rule.reduction == Reduction::mean ? rule.skip : 0);
  }
  return reading;
}

void check_bounds(const MetricRule& rule, Reading& reading) {
  if (!reading.metric.value) return;
  const double value = *reading.metric.value;
  const auto fail = [&](std::string_view side, double bound) {
    reading.required = true;
    reading.failure = Failure{
        Outcome::failed,
        {NoticeCode::out_of_bounds,
         fmt::format("{} is {:g}, but at {} {:g} is expected", rule.name, value, side, bound)}};
  };
  if (rule.at_least && value < *rule.at_least) fail("least", *rule.at_least);
  if (rule.at_most && value > *rule.at_most) fail("most", *rule.at_most);
}

}  // namespace trainmark
