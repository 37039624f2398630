#include "training/rules.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace trainmark {
namespace {

using Objection = std::optional<Notice>;

Objection refuse(std::string cause, std::string hint = {}) {
  return Notice{NoticeCode::unsupported_mix, std::move(cause), std::move(hint)};
}

bool runs_on_cpu(const TrainingPoint& point, const Target& target) {
  return point.device.empty() ? target.gpus == 0 : !point.on_gpu();
}

Objection check_device_count(const TrainingPoint& point, const Target& /*target*/) {
  const Layout& layout = *point.layout;
  const int64_t group = layout.devices_per_replica();
  if (group == 1) {
    if (layout.is_data_parallel() || point.devices == 1) return std::nullopt;
    return refuse(fmt::format("{} devices need a layout", point.devices), "use --parallel auto");
  }
  const bool divides = point.devices % group == 0;
  if (!layout.is_data_parallel() && point.devices != group) {
    return refuse(fmt::format("{} takes {} devices, not {}", layout.name(), group, point.devices),
                  divides ? fmt::format("use ddp+{0} or fsdp+{0}", layout.name()) : "");
  }
  if (layout.is_data_parallel() && (!divides || point.devices == group)) {
    return refuse(fmt::format("{} takes {}, {}, … devices, not {}", layout.name(), 2 * group,
                              3 * group, point.devices));
  }
  return std::nullopt;
}

Objection check_tensor_parallelism(const TrainingPoint& point, const Target& target) {
  const int64_t degree = point.layout->tensor;
  if (degree == 0) return std::nullopt;
  const ModelFacts& model = target.model;
  if (model.has_tp_plan == false)
    return refuse("the model has no tensor-parallel plan", "use fsdp");
  for (const auto& [count, what] :
       {std::pair{model.heads, "attention head"}, std::pair{model.kv_heads, "key-value head"}}) {
    if (count && *count % degree != 0) {
      return refuse(fmt::format("{} cannot be split among {} devices",
                                plural(static_cast<size_t>(*count), what), degree));
    }
  }
  if (!point.is_quantised()) return std::nullopt;
  return refuse(fmt::format("tensor parallelism cannot split {}'s packed weights", point.method),
                "use ddp");
}

Objection check_sharding(const TrainingPoint& point, const Target& /*target*/) {
  const Layout& layout = *point.layout;
  if ((point.method == "gptq-lora" && layout.shards_weights()) ||
      (point.method == "qlora" && layout.zero_stage == 3)) {
    return refuse(fmt::format("{} cannot shard {}'s packed weights", layout.name(), point.method),
                  "use ddp");
  }
  if (point.infers) {
    return layout.is_deepspeed() ? refuse(layout.name() + " is for training", "use ddp")
                                 : std::nullopt;
  }
  if (point.optimizer == "adafactor" && layout.is_deepspeed()) {
    return refuse("adafactor needs matrices, which DeepSpeed flattens", "use ddp, or adamw");
  }
  const bool needs_whole_weights = is_among(point.optimizer, {"adafactor", "adamw-8bit"});
  if (needs_whole_weights && !layout.is_deepspeed() && layout.shards_weights()) {
    return refuse(
        fmt::format("{} cannot update {}'s sharded weights", point.optimizer, layout.name()),
        "use ddp, or adamw");
  }
  return std::nullopt;
}

Objection check_kernels(const TrainingPoint& point, const Target& target) {
  const bool on_cpu = runs_on_cpu(point, target);
  if (point.precision == "tf32" && on_cpu)
    return refuse("a CPU has no tf32", "use --precision fp32");
  if (point.method == "gptq-lora" && point.real_weights) {
    return refuse("gptq-lora runs on random weights only", "leave out --weights");
  }
  if (!point.attention.starts_with("flash_attention")) return std::nullopt;
  if (on_cpu) return refuse(point.attention + " needs a GPU", "use --attention sdpa");
  if (!is_among(point.precision, {"fp32", "tf32"})) return std::nullopt;
  return refuse(point.attention + " needs 16-bit activations", target.gpu_has_bf16.value_or(true)
                                                                   ? "use --precision bf16"
                                                                   : "use --precision fp16-mixed");
}

Objection check_gpus(const TrainingPoint& point, const Target& target) {
  if (runs_on_cpu(point, target)) return std::nullopt;
  const auto needed = static_cast<size_t>(point.devices);
  if (target.gpus && needed > *target.gpus) {
    return refuse(
        fmt::format("it needs {}, and PyTorch sees {}", plural(needed, "GPU"), *target.gpus));
  }
  if (target.gpu_has_bf16.value_or(true)) return std::nullopt;
  if (point.precision.starts_with("bf16")) {
    return refuse("this GPU has no bf16", "use --precision fp16-mixed");
  }
  // The two came with the same generation.
  if (point.precision == "tf32") return refuse("this GPU has no tf32", "use --precision fp32");
  return std::nullopt;
}

Objection check_packages(const TrainingPoint& point, const Target& target) {
  if (!target.packages) return std::nullopt;
  struct Need {
    bool applies;
    std::string by;
    std::string_view package;
  };
  const std::array needs = {
      Need{point.method == "qlora", "qlora", "bitsandbytes"},
      Need{point.method == "gptq-lora", "gptq-lora", "gptqmodel"},
      Need{point.method == "gptq-lora", "gptq-lora", "optimum"},
      Need{point.method != "full", point.method, "peft"},
      Need{point.optimizer == "adamw-8bit" && !point.infers, "adamw-8bit", "bitsandbytes"},
      Need{point.layout->is_deepspeed(), point.layout->name(), "deepspeed"},
      Need{point.attention == "flash_attention_2", "flash_attention_2", "flash-attn"},
  };
  for (const Need& need : needs) {
    if (!need.applies || target.packages->has(need.package)) continue;
    return refuse(fmt::format("{} needs the Python package {}", need.by, need.package),
                  fmt::format("run `pip install {}`", need.package));
  }
  return std::nullopt;
}

}  // namespace

Target target_of(const ModelFacts& model, const Inventory& machine) {
  if (!machine.is_local) return {model};
  return {model, machine.gpus.size(), machine.bf16, machine.versions};
}

std::optional<Notice> why_unsupported(TrainingPoint point, const Target& target) {
  if (!point.layout) point.layout = valid_layouts(point, target).front();
  // Faults that no machine would cure come first.
  for (const auto rule : {check_device_count, check_tensor_parallelism, check_sharding,
                          check_kernels, check_gpus, check_packages}) {
    if (Objection objection = rule(point, target)) return objection;
  }
  return std::nullopt;
}

std::vector<Layout> valid_layouts(TrainingPoint point, const Target& target) {
  if (point.devices <= 1) return {Layout()};
  std::vector<Layout> layouts;
  const auto consider = [&](const Layout& layout) {
    point.layout = layout;
    if (!why_unsupported(point, target)) layouts.push_back(layout);
  };
  consider({.replicate = Layout::kRest});
  consider({.shard = Layout::kRest});
  // A plan that is not known to exist is not tried unasked.
  const int64_t widest =
      target.model.has_tp_plan == true ? std::min(point.devices, kLargestDegree) : 1;
  for (int64_t tensor = 2; tensor <= widest; ++tensor) {
    consider({.replicate = Layout::kRest, .tensor = tensor});
    consider({.shard = Layout::kRest, .tensor = tensor});
    consider({.tensor = tensor});
  }
  if (layouts.empty()) layouts.push_back({.replicate = Layout::kRest});
  return layouts;
}

}  // namespace trainmark
