#include "core/score.h"

#include <cmath>

#include "core/trial.h"
#include "core/users_metric.h"

namespace trainmark {

bool is_per_step(const Metric& metric) {
  const MetricKind kind = kind_of(metric);
  return kind == MetricKind::step_rate || kind == MetricKind::step_time;
}

std::optional<double> batch_score(const Metrics& metrics, const Trial& trial) {
  if (metrics.empty()) return std::nullopt;
  const Metric* samples = find_metric(metrics, "samples_per_second");
  const Metric& metric = trial.is_model() && samples != nullptr ? *samples : metrics.front();
  if (!metric.value || !std::isfinite(*metric.value)) return std::nullopt;

  const double value = *metric.value;
  const int64_t micro_batches = trial.is_model() ? count_of(trial.parameters, "accumulate") : 1;
  const double batch =
      static_cast<double>(count_of(trial.parameters, "batch")) * static_cast<double>(micro_batches);
  if (metric.better == Better::higher) return is_per_step(metric) ? batch * value : value;
  if (value <= 0) return -value;
  return is_per_step(metric) ? batch / value : 1 / value;
}

}  // namespace trainmark
