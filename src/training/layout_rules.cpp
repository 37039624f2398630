#include "training/layout_rules.h"

#include <algorithm>

#include "base/text.h"

namespace trainmark {
namespace {

Objection check_device_count(const TrainingPoint& point, const Target& /*target*/) {
  const Layout& layout = *point.layout;
  const int64_t group = layout.named_devices();
  if (group == 1) {
    if (layout.is_data_parallel() || point.devices == 1) return std::nullopt;
    return refuse(fmt::format("{} devices need a layout", point.devices), "use --parallel auto");
  }
  const bool divides = point.devices % group == 0;
  if (!layout.is_data_parallel() && point.devices != group) {
    return refuse(fmt::format("{} takes {} devices, not {}", layout.name(), group, point.devices),
                  divides ? fmt::format("use ddp+{0} or fsdp+{0}", layout.name()) : "");
  }
  // fsdp also shards among the devices of a context or expert group, so one such group is enough.
  const bool shards_group =
      layout.shard == Layout::kRest && (layout.context > 0 || layout.expert > 0);
  const int64_t least = shards_group ? group : 2 * group;
  if (layout.is_data_parallel() && (!divides || point.devices < least)) {
    return refuse(fmt::format("{} takes {}, {}, … devices, not {}", layout.name(), least,
                              least + group, point.devices));
  }
  return std::nullopt;
}

Objection check_shares(std::optional<int64_t> count, std::string_view what, int64_t devices) {
  if (!count || *count % devices == 0) return std::nullopt;
  return refuse(fmt::format("{} cannot be split among {} devices",
                            plural(static_cast<size_t>(*count), what), devices));
}

/// Context parallelism divides the heads that tensor parallelism has left to a device.
Objection check_heads(const Layout& layout, const ModelFacts& model) {
  const int64_t devices =
      std::max<int64_t>(layout.tensor, 1) * std::max<int64_t>(layout.context, 1);
  if (Objection objection = check_shares(model.heads, "attention head", devices)) return objection;
  return check_shares(model.kv_heads, "key-value head", devices);
}

Objection check_tensor_parallelism(const TrainingPoint& point, const Target& target) {
  if (point.layout->tensor == 0) return std::nullopt;
  if (target.model.has_tp_plan == false)
    return refuse("the model has no tensor-parallel plan", "use fsdp");
  if (Objection objection = check_heads(*point.layout, target.model)) return objection;
  if (!point.is_quantised()) return std::nullopt;
  return refuse(fmt::format("tensor parallelism cannot split {}'s packed weights", point.method),
                "use ddp");
}

/// What pipeline and context parallelism both need.
Objection check_trains_decoder(const TrainingPoint& point, const ModelFacts& model) {
  const std::string name = point.layout->name();
  if (point.infers) return refuse(name + " is for training", "use fsdp, or tensor parallelism");
  if (model.task.empty() || model.task == "causal-lm") return std::nullopt;
  return refuse(
      fmt::format("{} is for causal language models, and the task is {}", name, model.task),
      model.task == "image-text-to-text" ? "use fsdp, or --task causal-lm for the text alone"
                                         : "use fsdp");
}

Objection check_pipeline(const TrainingPoint& point, const Target& target) {
  const int64_t stages = point.layout->pipeline;
  if (stages == 0) return std::nullopt;
  if (Objection objection = check_trains_decoder(point, target.model)) return objection;
  const int64_t layers = target.model.layers.value_or(stages);
  if (layers >= stages) return std::nullopt;
  return refuse(fmt::format("{} cannot fill {} stages",
                            plural(static_cast<size_t>(layers), "layer"), stages));
}

Objection check_context(const TrainingPoint& point, const Target& target) {
  const int64_t degree = point.layout->context;
  if (degree == 0) return std::nullopt;
  if (Objection objection = check_trains_decoder(point, target.model)) return objection;
  if (target.model.splits_context == false) {
    return refuse("the model's layers cannot work on a part of a sequence", "use fsdp");
  }
  if (!point.attention.empty() && point.attention != "sdpa") {
    return refuse("context parallelism needs sdpa attention, not " + point.attention,
                  "use --attention sdpa");
  }
  if (point.seq % degree != 0) {
    return refuse(
        fmt::format("a context of {} cannot be split among {} devices", point.seq, degree),
        fmt::format("use --seq {}", std::max(point.seq - point.seq % degree, degree)));
  }
  return check_heads(*point.layout, target.model);
}

Objection check_experts(const TrainingPoint& point, const Target& target) {
  if (point.layout->expert == 0) return std::nullopt;
  if (target.model.experts == 0)
    return refuse("the model has no experts that can be split", "use fsdp");
  if (point.is_quantised()) {
    return refuse(fmt::format("expert parallelism cannot split {}'s packed experts", point.method),
                  "use fsdp, or --method lora");
  }
  return check_shares(target.model.experts, "expert", point.layout->expert);
}

Objection check_offload(const TrainingPoint& point, const Target& /*target*/) {
  if (point.offload == "off") return std::nullopt;
  const Layout& layout = *point.layout;
  if (point.offload == "optimizer" && !layout.is_deepspeed()) {
    return refuse(fmt::format("{} cannot offload the optimizer alone", layout.name()),
                  "use --parallel zero2, or --offload all with --parallel fsdp");
  }
  if (point.offload == "all" && layout.shard == 0 && layout.zero_stage != 3) {
    return refuse(fmt::format("{} cannot offload weights", layout.name()),
                  "use --parallel fsdp or zero3, which run on one device too");
  }
  if (point.offload == "all" && point.is_quantised()) {
    return refuse(fmt::format("{}'s packed weights cannot be offloaded", point.method),
                  "use --method lora");
  }
  if (point.optimizer == "adamw-8bit") {
    return refuse("adamw-8bit cannot update weights in the host's memory", "use --optimizer adamw");
  }
  // PyTorch's scaler sends its scale to the host without waiting for it to arrive.
  if (!layout.is_deepspeed() && is_among(point.precision, {"fp16-mixed", "fp16-autocast"})) {
    return refuse(fmt::format("{} cannot scale the loss of offloaded weights", layout.name()),
                  "use --precision bf16-mixed, or --parallel zero3");
  }
  return std::nullopt;
}

Objection check_recipe_in_layout(const TrainingPoint& point, const Target& /*target*/) {
  const Layout& layout = *point.layout;
  if (point.chunks_loss && (layout.devices_per_replica() > 1 || layout.zero_stage == 3)) {
    return refuse(fmt::format("{} cannot compute the loss in chunks", layout.name()),
                  "use fsdp, or --loss default");
  }
  if (point.precision == "fp8" && (layout.tensor > 0 || layout.is_deepspeed())) {
    return refuse(fmt::format("{} cannot take fp8's linear layers", layout.name()),
                  "use fsdp, or --precision bf16");
  }
  return std::nullopt;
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
  const bool needs_matrices = is_among(point.optimizer, {"adafactor", "muon"});
  if (needs_matrices && layout.is_deepspeed()) {
    return refuse(point.optimizer + " needs matrices, which DeepSpeed flattens",
                  "use ddp, or adamw");
  }
  if (is_among(point.optimizer, {"adafactor", "adamw-8bit"}) && layout.cuts_matrices()) {
    return refuse(
        fmt::format("{} cannot update {}'s sharded weights", point.optimizer, layout.name()),
        "use ddp, or adamw");
  }
  return std::nullopt;
}

}  // namespace

Objection check_layout(const TrainingPoint& point, const Target& target) {
  for (const auto rule :
       {check_device_count, check_tensor_parallelism, check_pipeline, check_context, check_experts,
        check_offload, check_sharding, check_recipe_in_layout}) {
    if (Objection objection = rule(point, target)) return objection;
  }
  return std::nullopt;
}

}  // namespace trainmark
