#pragma once

#include "base/yaml.h"
#include "core/metric_rule.h"

namespace trainmark {

/// What an entry of benchmarks.yml reads from its command: its `data`, `derived`, `preset`,
/// `warmup` and `expect`. Throws InputError.
[[nodiscard]] MetricPlan read_entry_metrics(const Yaml& entry);

}  // namespace trainmark
