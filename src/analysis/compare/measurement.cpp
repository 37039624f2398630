#include "analysis/compare/measurement.h"

#include <cmath>

#include "base/text.h"
#include "core/score.h"
#include "stats/student.h"

namespace trainmark {
namespace {

/// For a document that gives an interval over attempts, but not the attempts.
Spread spread_from_interval(const Metric& metric) {
  const double value = metric.value.value_or(0);
  if (metric.over != Over::attempts || metric.n < 2 || !metric.high) return {value};
  const auto n = static_cast<double>(metric.n);
  const double error = (*metric.high - value) / t_critical(0.025, n - 1);
  return {value, error * error * n, metric.n};
}

}  // namespace

std::optional<Measurement> measurement_of(const TrialResult& trial, const std::string& metric) {
  const Metric* found = find_metric(trial.metrics, metric);
  if (trial.outcome != Outcome::ok || found == nullptr || !found->value) return std::nullopt;
  std::vector<double> values;
  for (const Attempt* attempt : counted_attempts(trial)) {
    const Metric* own = find_metric(attempt->metrics, metric);
    if (own != nullptr && own->value && own->unit == found->unit) values.push_back(*own->value);
  }
  return Measurement{*found, values.empty() ? spread_from_interval(*found) : spread_of(values)};
}

Measurement across_batches(Measurement measurement, const TrialResult& trial) {
  if (!is_per_step(measurement.metric) || measurement.metric.value <= 0) return measurement;
  const double rate = batch_score({measurement.metric}, trial.trial).value_or(0);
  const double scale = rate / measurement.metric.value.value_or(1);
  Metric metric{.name = measurement.metric.name + " as throughput", .value = rate};
  // Only a time in seconds gives samples a second; the ratio holds in any unit.
  const std::string& unit = measurement.metric.unit;
  metric.unit = unit == "s" || unit.ends_with("/s") ? "samples/s" : "";
  metric.scope = measurement.metric.scope;
  return {metric, {rate, measurement.spread.variance * scale * scale, measurement.spread.n}};
}

void add_metric_names(const Result& result, std::set<std::string>& names) {
  for (const TrialResult& trial : result.trials) {
    for (const Metric& metric : trial.metrics) {
      if (metric.value) names.insert(metric.name);
    }
  }
}

std::string hardware_of(const Result& result, const TrialResult& trial) {
  const Properties& environment = result.run.environment;
  const std::string name =
      trial.hardware.empty() ? environment.get("gpu", environment.get("cpu")) : trial.hardware;
  const bool is_cpu = name == environment.get("cpu") && environment.has("cores");
  return is_cpu ? fmt::format("{} ({} cores)", name, environment.get("cores")) : name;
}

}  // namespace trainmark
