#include "core/score.h"

#include <cmath>

#include "core/trial.h"
#include "core/users_metric.h"

namespace trainmark {

bool is_per_step(const Metric& metric) {
  const MetricKind kind = kind_of(metric);
  return kind == MetricKind::step_rate || kind == MetricKind::step_time;
}

std::optional<double> batch_score(const Metrics& metrics, const Properties& parameters) {
  if (metrics.empty()) return std::nullopt;
  const Metric* samples = find_metric(metrics, "samples_per_second");
  const Metric& metric = parameters.has("model") && samples != nullptr ? *samples : metrics.front();
  if (!metric.value || !std::isfinite(*metric.value)) return std::nullopt;

  const double value = *metric.value;
  const double batch = static_cast<double>(count_of(parameters, "batch")) *
                       static_cast<double>(count_of(parameters, "accumulate"));
  if (metric.better == Better::higher) return is_per_step(metric) ? batch * value : value;
  if (value <= 0) return -value;
  return is_per_step(metric) ? batch / value : 1 / value;
}

}  // namespace trainmark
