#include "core/metric_table.h"

#include <algorithm>
#include <stdexcept>

namespace trainmark {
namespace metric_rows {

using enum Better;
using enum Gate;
using enum MetricKind;
using enum Portion;
using enum Scope;

// clang-format off
constexpr MetricDefinition kMetrics[] = {
    {.name = "tokens_per_second", .unit = "tokens/s", .scope = global, .kind = rate,
     .better = higher, .gate = commands, .heading = "tokens/s", .always_in_model = true,
     .always_in_profile = true,
     .about = "tokens a second, padding included"},
    {.name = "samples_per_second", .unit = "samples/s", .scope = global, .kind = rate,
     .better = higher, .gate = commands, .heading = "samples/s", .always_in_model = true,
     .always_in_profile = true,
     .about = "samples a second"},
    {.name = "tokens_per_second_per_device", .unit = "tokens/s", .scope = per_device, .kind = rate,
     .better = higher, .gate = commands, .heading = "tokens/s", .always_in_model = true,
     .always_in_profile = true,
     .about = "tokens a second, divided by the devices"},
    {.name = "real_tokens_per_second", .unit = "tokens/s", .scope = global, .kind = rate,
     .better = higher, .gate = commands, .heading = "real tokens/s", .always_in_profile = true,
     .about = "tokens a second, without padding"},
    {.name = "time_to_first_token_seconds", .unit = "s", .scope = global, .kind = level,
     .better = lower, .gate = always, .heading = "first token", .column = 1,
     .about = "reading the prompt and making one token"},
    {.name = "decode_tokens_per_second", .unit = "tokens/s", .scope = global, .kind = rate,
     .better = higher, .gate = always, .heading = "decode tokens/s", .column = 2,
     .about = "new tokens a second, after the first"},
    {.name = "latency_p50_seconds", .unit = "s", .scope = global, .kind = step_time,
     .better = lower, .gate = commands, .heading = "latency p50", .column = 1,
     .about = "the median step of inference"},
    {.name = "latency_p90_seconds", .unit = "s", .scope = global, .kind = step_time,
     .better = lower, .gate = commands, .heading = "latency p90", .column = 8,
     .about = "its 90th percentile"},
    {.name = "latency_p99_seconds", .unit = "s", .scope = global, .kind = step_time,
     .better = lower, .gate = commands, .heading = "latency p99", .column = 2,
     .about = "its 99th percentile"},
    {.name = "step_seconds", .unit = "s", .scope = global, .kind = step_time, .better = lower,
     .gate = commands, .heading = "step", .column = 5, .always_in_model = true,
     .always_in_profile = true,
     .about = "the median step, or a script's mean step, without warm-up"},
    {.name = "data_seconds", .unit = "s", .scope = global, .kind = level,
     .better = lower, .gate = commands, .heading = "waiting for data", .always_in_profile = true,
     .portion = of_step, .about = "of a step: waiting for a `DataLoader`"},
    {.name = "forward_seconds", .unit = "s", .scope = global, .kind = level,
     .better = lower, .gate = commands, .heading = "forward", .always_in_profile = true,
     .portion = of_step, .about = "of a step: the forward pass and the loss"},
    {.name = "backward_seconds", .unit = "s", .scope = global, .kind = level,
     .better = lower, .gate = commands, .heading = "backward", .always_in_profile = true,
     .portion = of_step, .about = "of a step: the backward pass"},
    {.name = "communication_seconds", .unit = "s", .scope = global, .kind = level,
     .better = lower, .gate = commands, .heading = "communication", .always_in_profile = true,
     .portion = of_step, .about = "of a step: communication that nothing hides"},
    {.name = "optimizer_seconds", .unit = "s", .scope = global, .kind = level,
     .better = lower, .gate = commands, .heading = "optimizer", .always_in_profile = true,
     .portion = of_step, .about = "of a step: the optimizer's update"},
    {.name = "other_seconds", .unit = "s", .scope = global, .kind = level,
     .better = lower, .gate = commands, .heading = "other", .always_in_profile = true,
     .portion = of_step, .about = "of a step: the rest: logging, clipping, copies"},
    {.name = "startup_seconds", .unit = "s", .scope = global, .kind = total,
     .better = lower, .gate = commands, .heading = "start-up", .always_in_profile = true,
     .portion = apart, .about = "in no step: until the first step is done, less compiling"},
    {.name = "compile_seconds", .unit = "s", .scope = global, .kind = total,
     .better = lower, .gate = commands, .heading = "compilation", .always_in_profile = true,
     .portion = apart, .about = "in no step: in `torch.compile`"},
    {.name = "evaluation_seconds", .unit = "s", .scope = global, .kind = total,
     .better = lower, .gate = commands, .heading = "evaluation", .always_in_profile = true,
     .portion = apart, .about = "in no step: evaluating"},
    {.name = "saving_seconds", .unit = "s", .scope = global, .kind = total,
     .better = lower, .gate = commands, .heading = "saving", .always_in_profile = true,
     .portion = apart, .about = "in no step: writing checkpoints"},
    {.name = "wall_seconds", .unit = "s", .scope = global, .kind = total, .better = lower,
     .gate = never, .heading = "wall time", .about = "a command from its start to its end"},
    {.name = "peak_memory_bytes", .unit = "bytes", .scope = per_device, .kind = level,
     .better = lower, .gate = always, .heading = "peak memory", .column = 1, .fit_column = "peak",
     .always_in_model = true, .always_in_fit = true,
     .always_in_profile = true,
     .about = "live tensors on the fullest device; for a script on a CPU, its fullest process"},
    {.name = "peak_reserved_bytes", .unit = "bytes", .scope = per_device, .kind = level,
     .better = lower, .gate = never, .heading = "reserved memory", .fit_column = "reserved",
     .about = "the most that PyTorch's allocator held of a GPU, its cache included"},
    {.name = "peak_device_memory_bytes", .unit = "bytes", .scope = per_device, .kind = level,
     .better = lower, .gate = always, .heading = "device memory", .always_in_model = true,
     .always_in_profile = true,
     .about = "the most that the driver or the kernel saw"},
    {.name = "memory_growth_bytes", .unit = "bytes", .scope = per_device, .kind = level,
     .better = lower, .gate = commands, .heading = "growth a step", .always_in_profile = true,
     .about = "what a script's memory gains in each step; 0 if it does not leak"},
    {.name = "memory_headroom_bytes", .unit = "bytes", .scope = per_device, .kind = level,
     .better = higher, .gate = never, .heading = "headroom",
     .about = "what is left of the device, or of the limit"},
    {.name = "weight_bytes", .unit = "bytes", .scope = per_device, .kind = level, .better = lower,
     .gate = commands, .fit_column = "weights", .about = "weights, at the predicted peak"},
    {.name = "gradient_bytes", .unit = "bytes", .scope = per_device, .kind = level, .better = lower,
     .gate = commands, .fit_column = "grads", .about = "gradients, at the predicted peak"},
    {.name = "optimizer_bytes", .unit = "bytes", .scope = per_device, .kind = level,
     .better = lower, .gate = commands, .fit_column = "optim",
     .about = "the optimizer's state, at the predicted peak"},
    {.name = "activation_bytes", .unit = "bytes", .scope = per_device, .kind = level,
     .better = lower, .gate = commands, .fit_column = "activations",
     .about = "the rest of the predicted peak"},
    {.name = "logit_bytes", .unit = "bytes", .scope = per_device, .kind = level, .better = lower,
     .gate = never, .fit_column = "logits",
     .about = "of the activations: the logits, with their copies and gradients"},
    {.name = "saved_bytes", .unit = "bytes", .scope = per_device, .kind = level, .better = lower,
     .gate = never, .fit_column = "saved",
     .about = "of the activations: what the forward pass keeps for the backward pass"},
    {.name = "temporary_bytes", .unit = "bytes", .scope = per_device, .kind = level,
     .better = lower, .gate = never, .fit_column = "temp",
     .about = "the other activations: temporaries, inputs, buffers and a KV cache"},
    {.name = "reserve_bytes", .unit = "bytes", .scope = per_device, .kind = level, .better = lower,
     .gate = commands, .fit_column = "reserve",
     .about = "kept free for the runtime and for fragmentation"},
    {.name = "offloaded_bytes", .unit = "bytes", .scope = per_device, .kind = level, .better = lower,
     .gate = never, .heading = "on the host", .column = 3, .fit_column = "host",
     .about = "with `--offload`, the tensors that each GPU keeps in the host's memory"},
    {.name = "capacity_bytes", .unit = "bytes", .scope = per_device, .kind = level,
     .better = higher, .gate = commands, .about = "the memory that a prediction is held against"},
    {.name = "largest_batch", .unit = "samples", .scope = per_device, .kind = level,
     .better = higher, .gate = commands, .about = "the largest batch that is predicted to fit"},
    {.name = "speedup", .unit = "x", .scope = global, .kind = level, .better = higher,
     .gate = never, .heading = "speed-up", .column = 1,
     .about = "against the best trial on the fewest devices"},
    {.name = "scaling_efficiency", .unit = "fraction", .scope = global, .kind = level,
     .better = higher, .gate = never, .heading = "efficiency", .column = 1,
     .about = "the speed-up, as a share of the ideal"},
    {.name = "cost_per_billion_tokens", .unit = "per 1e9 tokens", .scope = global, .kind = level,
     .better = lower, .gate = never, .heading = "cost", .column = 2,
     .about = "at the `--price` of a device-hour"},
    {.name = "parameter_count", .unit = "parameters", .scope = global, .kind = level,
     .better = higher, .gate = commands, .always_in_model = true, .always_in_fit = true,
     .about = "all of the model's parameters"},
    {.name = "trainable_parameter_count", .unit = "parameters", .scope = global, .kind = level,
     .better = higher, .gate = commands, .always_in_model = true, .always_in_fit = true,
     .about = "those that are trained"},
    {.name = "loss", .unit = "", .scope = global, .kind = level, .better = lower, .gate = commands,
     .always_in_model = true,
     .always_in_profile = true,
     .about = "the last step's loss"},
    {.name = "seconds_to_target", .unit = "s", .scope = global, .kind = total, .better = lower,
     .gate = commands, .heading = "to target",
     .about = "the time until training reached its target quality"},
    {.name = "tflops_per_device", .unit = "TFLOP/s", .scope = per_device, .kind = rate,
     .better = higher, .gate = never, .heading = "TFLOP/s", .always_in_model = true,
     .always_in_profile = true,
     .about = "the model's arithmetic a second, with causal attention counted in full"},
    {.name = "mfu", .unit = "fraction", .scope = per_device, .kind = rate, .better = higher,
     .gate = never, .heading = "MFU", .column = 6, .always_in_model = true,
     .always_in_profile = true,
     .about = "that arithmetic, as a share of the device's peak"},
    {.name = "utilization", .unit = "fraction", .scope = per_device, .kind = level,
     .better = higher, .gate = never, .about = "the share of the time that the devices were busy"},
    {.name = "power_watts", .unit = "W", .scope = global, .kind = level, .better = lower,
     .gate = never, .about = "mean power"},
    {.name = "energy_joules", .unit = "J", .scope = global, .kind = total, .better = lower,
     .gate = never, .about = "energy over the measured time"},
    {.name = "joules_per_token", .unit = "J/token", .scope = global, .kind = level, .better = lower,
     .gate = never, .heading = "J/token", .column = 9, .always_in_model = true,
     .about = "energy for each token"},
};
// clang-format on

}  // namespace metric_rows

std::span<const MetricDefinition> metric_table() { return metric_rows::kMetrics; }

const MetricDefinition* find_definition(std::string_view name) {
  const auto found = std::ranges::find(metric_table(), name, &MetricDefinition::name);
  return found == metric_table().end() ? nullptr : &*found;
}

std::vector<std::string> preset_metrics() {
  return {"throughput", "step_seconds", "loss", "seconds_to_target"};
}

Metric standard_metric(std::string_view name, std::optional<double> value) {
  const MetricDefinition* row = find_definition(name);
  if (row == nullptr) throw std::logic_error("not in the table of metrics: " + std::string(name));
  return {.name = std::string(name),
          .unit = std::string(row->unit),
          .scope = row->scope,
          .better = row->better,
          .value = value,
          .n = value ? 1U : 0U};
}

}  // namespace trainmark
