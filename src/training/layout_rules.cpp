#include "training/layout_rules.h"

#include <algorithm>

#include "base/text.h"

namespace trainmark {
namespace {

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

}  // namespace

Objection check_layout(const TrainingPoint& point, const Target& target) {
  for (const auto rule : {check_device_count, check_tensor_parallelism, check_sharding}) {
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
