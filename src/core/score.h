#pragma once

#include <optional>

#include "core/metric.h"
#include "core/trial.h"

namespace trainmark {

/// Whether the metric is the time of a step, or a rate of steps.
[[nodiscard]] bool is_per_step(const Metric& metric);

/// What ranks trials that differ in their batch; higher is better. It is samples a second for a
/// model. For a command it is the first metric, where a step's time or a rate of steps is first
/// turned into samples a second, since a larger batch makes every step slower.
[[nodiscard]] std::optional<double> batch_score(const Metrics& metrics, const Trial& trial);

}  // namespace trainmark
