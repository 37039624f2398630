#include "workload/step_metrics.h"

#include <algorithm>
#include <numeric>

#include "core/metric_table.h"

namespace trainmark {
namespace {

using Maybe = std::optional<double>;

Maybe times(Maybe a, Maybe b) { return a && b ? Maybe(*a * *b) : std::nullopt; }
Maybe over(Maybe a, Maybe b) { return a && b && *b > 0 ? Maybe(*a / *b) : std::nullopt; }
Maybe value_of(std::optional<Bytes> bytes) { return bytes ? Maybe(bytes->value()) : std::nullopt; }

Metric duration(std::string_view name, const Estimate& seconds) {
  Metric metric = standard_metric(name, seconds.value);
  metric.low = seconds.low;
  metric.high = seconds.high;
  metric.n = seconds.n;
  return metric;
}

/// So much in each step; the slow end of the step's interval is the low end of the rate's.
Metric rate(std::string_view name, Maybe amount, const Estimate& seconds) {
  Metric metric = standard_metric(name, over(amount, seconds.value));
  metric.low = over(amount, seconds.high);
  metric.high = over(amount, seconds.low);
  metric.n = metric.value ? seconds.n : 0;
  return metric;
}

void add_inference(Metrics& metrics, const StepFacts& facts, std::span<const double> steps,
                   size_t warmup) {
  const auto steady = steps.subspan(warmup);
  for (const auto& [name, fraction] : {std::pair{"latency_p50_seconds", 0.5},
                                       {"latency_p90_seconds", 0.9},
                                       {"latency_p99_seconds", 0.99}}) {
    metrics.push_back(duration(name, {.value = quantile(steady, fraction), .n = steady.size()}));
  }
  if (facts.first_token_seconds.size() != steps.size()) return;
  std::vector<double> decoding(steps.size());
  std::transform(steps.begin(), steps.end(), facts.first_token_seconds.begin(), decoding.begin(),
                 std::minus());
  const Maybe decoded = times(facts.decode_tokens_per_sample, facts.samples_per_step);
  metrics.push_back(duration("time_to_first_token_seconds",
                             steady_state(facts.first_token_seconds, warmup).usual));
  metrics.push_back(rate("decode_tokens_per_second", decoded > 0 ? decoded : std::nullopt,
                         steady_state(decoding, warmup).usual));
}

}  // namespace

Maybe flops_of_device(const StepFacts& facts) {
  return over(times(facts.flops_per_sample, facts.samples_per_step),
              static_cast<double>(facts.devices));
}

Metrics step_metrics(const StepFacts& facts, const std::vector<double>& steps,
                     const SteadyState& steady, const Telemetry& telemetry,
                     std::optional<Bytes> memory_limit) {
  const Estimate& step = steady.usual;
  const auto devices = static_cast<double>(facts.devices);
  const Maybe tokens = times(facts.tokens_per_sample, facts.samples_per_step);
  const Maybe flops = flops_of_device(facts);
  const Maybe device_peak = std::max(facts.peak_device_bytes, value_of(telemetry.peak_memory));
  const Maybe room = value_of(memory_limit ? memory_limit : telemetry.capacity);
  const Maybe used = memory_limit ? facts.peak_limited_bytes : device_peak;
  // Power is a mean over time, stalls included, so it goes with the mean step.
  const auto measured = std::span(steps).subspan(steady.warmup);
  const Maybe mean_step = over(std::accumulate(measured.begin(), measured.end(), 0.0),
                               static_cast<double>(measured.size()));

  Metrics metrics{
      rate("tokens_per_second", tokens, step),
      rate("samples_per_second",
           facts.counts_samples ? Maybe(facts.samples_per_step) : std::nullopt, step),
      rate("tokens_per_second_per_device", over(tokens, devices), step),
      duration("step_seconds", step),
      standard_metric("peak_memory_bytes", facts.peak_bytes),
      standard_metric("peak_device_memory_bytes", device_peak),
      standard_metric("memory_headroom_bytes",
                      room && used ? Maybe(std::max(*room - *used, 0.0)) : std::nullopt),
      standard_metric("parameter_count", facts.parameter_count),
      standard_metric("trainable_parameter_count", facts.trainable_parameter_count),
      standard_metric("loss", facts.loss),
      rate("tflops_per_device", over(flops, 1e12), step),
      rate("mfu", over(flops, telemetry.peak_flops), step),
      standard_metric("joules_per_token", over(times(telemetry.watts, mean_step), tokens)),
  };
  if (!tokens) std::swap(metrics[0], metrics[1]);
  if (const Maybe real = times(facts.real_tokens_per_sample, facts.samples_per_step)) {
    metrics.push_back(rate("real_tokens_per_second", real, step));
  }
  if (facts.infers) add_inference(metrics, facts, steps, steady.warmup);
  return metrics;
}

}  // namespace trainmark
