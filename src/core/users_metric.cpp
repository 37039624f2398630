#include "core/users_metric.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace trainmark {
namespace {

/// Whether a word of the metric's name or unit, split at anything but letters, is among these.
bool mentions(const Metric& metric, std::initializer_list<std::string_view> words) {
  std::string text = lowercase(metric.name + " " + metric.unit);
  std::replace_if(
      text.begin(), text.end(), [](unsigned char c) { return std::isalpha(c) == 0; }, ' ');
  const std::vector<std::string> found = split_list(text, ' ');
  return std::find_first_of(found.begin(), found.end(), words.begin(), words.end()) != found.end();
}

bool is_rate_of_steps(const Metric& metric) {
  return mentions(metric, {"it", "its", "iter", "iters", "iterations", "step", "steps", "batches",
                           "updates"}) &&
         !mentions(metric, {"samples", "tokens", "images", "examples", "tflops"});
}

bool is_time_of_step(const Metric& metric) {
  return mentions(metric, {"time", "steptime", "seconds", "sec", "s", "ms", "latency"}) &&
         !mentions(metric, {"wall", "total", "epoch", "runtime", "elapsed", "sample", "token"});
}

}  // namespace

Better usual_direction(std::string_view name) {
  const std::string lower = lowercase(name);
  for (const std::string_view word : {"loss", "time", "seconds", "latency", "memory"}) {
    if (contains(lower, word)) return Better::lower;
  }
  return Better::higher;
}

MetricKind kind_of(const Metric& metric) {
  const MetricDefinition* ours = find_definition(metric.name);
  if (ours != nullptr && ours->unit == metric.unit) return ours->kind;
  if (metric.better == Better::higher) {
    return is_rate_of_steps(metric) ? MetricKind::step_rate : MetricKind::rate;
  }
  return is_time_of_step(metric) ? MetricKind::step_time : MetricKind::level;
}

}  // namespace trainmark
