#include "training/rules.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "training/layout_rules.h"

namespace trainmark {
namespace {

bool runs_on_cpu(const TrainingPoint& point, const Target& target) {
  return point.device.empty() ? target.gpus == 0 : !point.on_gpu();
}

const char* advise_16_bits(const Target& target) {
  return target.gpu_has_bf16.value_or(true) ? "use --precision bf16" : "use --precision fp16-mixed";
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
  return refuse(point.attention + " needs 16-bit activations", advise_16_bits(target));
}

Objection check_recipe(const TrainingPoint& point, const Target& target) {
  if (point.precision == "fp8" && point.is_quantised()) {
    return refuse(fmt::format("fp8 cannot multiply {}'s packed weights", point.method),
                  "use --method lora, or --precision bf16");
  }
  if (point.precision == "fp8" && point.infers) {
    return refuse("fp8 is a recipe for training", "use --precision bf16");
  }
  if (!point.chunks_loss || is_among(target.model.task, {"", "causal-lm", "image-text-to-text"}))
    return std::nullopt;
  return refuse(
      fmt::format("a chunked loss needs a causal language model, not {}", target.model.task),
      "use --loss default");
}

Objection check_runtime(const TrainingPoint& point, const Target& target) {
  if (!point.is_exported()) return std::nullopt;
  const auto only = [&](const char* how, const char* cure) {
    return refuse(fmt::format("trainmark runs {} only {}", point.runtime, how), cure);
  };
  if (!runs_on_cpu(point, target)) return only("on a CPU", "use --device cpu");
  if (point.layout->name() != "none") return only("in one process", "use --devices 1");
  if (!is_among(point.precision, {"", "fp32"})) return only("in fp32", "use --precision fp32");
  if (point.method != "full") return only("without adapters", "use --method full");
  if (point.compiles) return only("without torch.compile", "use --compile off");
  if (point.new_tokens == 0 || is_among(target.model.task, {"", "causal-lm"})) return std::nullopt;
  return refuse(fmt::format("{} generates only with a causal language model, not {}", point.runtime,
                            target.model.task),
                "use --new-tokens 0 for a forward pass");
}

Objection check_gpus(const TrainingPoint& point, const Target& target) {
  if (runs_on_cpu(point, target)) return std::nullopt;
  const auto needed = static_cast<size_t>(point.devices);
  if (target.gpus && needed > *target.gpus) {
    return refuse(
        fmt::format("it needs {}, and PyTorch sees {}", plural(needed, "GPU"), *target.gpus));
  }
  if (point.precision == "fp8" && target.gpu_has_fp8 == false) {
    return refuse("this GPU has no fp8", advise_16_bits(target));
  }
  if (target.gpu_has_bf16.value_or(true)) return std::nullopt;
  if (point.precision.starts_with("bf16")) {
    return refuse("this GPU has no bf16", "use --precision fp16-mixed");
  }
  // tf32 came with the same generation of GPUs as bf16.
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
      Need{point.precision == "fp8", "fp8", "torchao"},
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
  for (const auto rule :
       {check_runtime, check_layout, check_kernels, check_recipe, check_gpus, check_packages}) {
    if (Objection objection = rule(point, target)) return objection;
  }
  return std::nullopt;
}

}  // namespace trainmark
