#include "core/metric.h"

#include <algorithm>

namespace trainmark {

std::string_view name_of(Better better) { return better == Better::higher ? "higher" : "lower"; }
std::string_view name_of(Scope scope) {
  if (scope == Scope::unknown) return "unknown";
  return scope == Scope::global ? "global" : "per-device";
}
std::string_view name_of(Over over) {
  if (over == Over::prediction) return "prediction";
  return over == Over::steps ? "steps" : "attempts";
}

bool are_alike(const Metric& one, const Metric& other) {
  return one.name == other.name && one.unit == other.unit && one.scope == other.scope;
}

const Metric* find_metric(const Metrics& metrics, std::string_view name) {
  const auto found = std::find_if(metrics.begin(), metrics.end(),
                                  [&](const Metric& metric) { return metric.name == name; });
  return found == metrics.end() ? nullptr : &*found;
}

std::optional<double> value_of(const Metrics& metrics, std::string_view name) {
  const Metric* metric = find_metric(metrics, name);
  return metric != nullptr ? metric->value : std::nullopt;
}

}  // namespace trainmark
