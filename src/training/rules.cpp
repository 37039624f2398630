#include "training/rules.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"
#include "base/text.h"
#include "core/trial.h"

namespace trainmark {
namespace {

using Reason = std::optional<std::string>;

constexpr int64_t kWidestTensorGroup = 1024;

/// A data-parallel scheme over groups of devices that split each layer.
struct Layout {
  std::string data;  ///< "ddp", "fsdp", "zero1"…, or empty.
  int64_t tensor = 1;

  [[nodiscard]] bool is_deepspeed() const { return data.starts_with("zero"); }
  [[nodiscard]] bool shards_weights() const {
    return tensor > 1 || data == "fsdp" || data == "zero3";
  }
  [[nodiscard]] std::string name() const {
    if (tensor == 1) return data.empty() ? "none" : data;
    return fmt::format("{}{}tp{}", data, data.empty() ? "" : "+", tensor);
  }
};

std::optional<int64_t> tensor_degree(std::string_view part) {
  if (!part.starts_with("tp")) return std::nullopt;
  part.remove_prefix(2);
  int64_t degree = 0;
  const auto [end, error] = std::from_chars(part.begin(), part.end(), degree);
  if (error != std::errc{} || end != part.end()) return std::nullopt;
  if (degree < 2 || degree > kWidestTensorGroup) {
    throw InputError(
        fmt::format("a tensor-parallel degree is from 2 to {}, not {}", kWidestTensorGroup, degree),
        "`none`, `ddp` and `fsdp` are the layouts without tensor parallelism");
  }
  return degree;
}

Layout parse(std::string_view text) {
  static const std::vector<std::string> kData = {"ddp", "fsdp", "zero1", "zero2", "zero3"};
  static const std::vector<std::string> kExamples = {
      "auto", "none", "ddp", "fsdp", "zero1", "zero2", "zero3", "tp2", "ddp+tp2", "fsdp+tp2"};
  const std::string word = lowercase(trim(text));
  Layout layout;
  if (word == "none") return layout;
  for (const std::string& written : split(word, '+')) {
    const std::string_view part = trim(written);
    if (const auto degree = tensor_degree(part); degree && layout.tensor == 1) {
      layout.tensor = *degree;
    } else if (layout.data.empty() && std::ranges::find(kData, part) != kData.end()) {
      layout.data = part;
    } else {
      throw InputError(fmt::format("unknown layout \"{}\"", trim(text)), suggest(word, kExamples));
    }
  }
  if (layout.is_deepspeed() && layout.tensor > 1) {
    throw InputError(fmt::format("{} does not mix with tensor parallelism", layout.data),
                     fmt::format("use fsdp+tp{}", layout.tensor));
  }
  return layout;
}

/// A trial's parameters, with what is known of its model and its machine.
struct Mix {
  const Properties* parameters;
  const ModelFacts* model;
  const Inventory* inventory;
  Layout layout;
  int64_t devices;

  [[nodiscard]] std::string get(std::string_view name) const { return parameters->get(name); }
  [[nodiscard]] std::string method() const { return parameters->get("method", "full"); }
  [[nodiscard]] bool is_quantised() const { return method() == "qlora" || method() == "gptq-lora"; }
  [[nodiscard]] bool infers() const { return get("mode") == "infer"; }
  [[nodiscard]] bool on_cpu() const {
    return parameters->has("device") ? get("device") == "cpu"
                                     : inventory->is_local && inventory->gpus.empty();
  }
  [[nodiscard]] bool on_local_gpus() const { return inventory->is_local && !on_cpu(); }
};

Reason check_device_count(const Mix& mix) {
  const Layout& layout = mix.layout;
  if (layout.name() == "none" && mix.devices > 1) {
    return fmt::format("{} devices need a layout; use --parallel auto", mix.devices);
  }
  if (layout.tensor == 1) return std::nullopt;
  const bool divides = mix.devices % layout.tensor == 0;
  if (layout.data.empty() && mix.devices != layout.tensor) {
    return fmt::format(
        "tp{0} takes {0} devices, not {1}{2}", layout.tensor, mix.devices,
        divides ? fmt::format("; use ddp+tp{0} or fsdp+tp{0}", layout.tensor) : std::string());
  }
  if (!layout.data.empty() && (!divides || mix.devices == layout.tensor)) {
    return fmt::format("{} takes {}, {}, … devices, not {}", layout.name(), 2 * layout.tensor,
                       3 * layout.tensor, mix.devices);
  }
  return std::nullopt;
}

Reason check_tensor_parallelism(const Mix& mix) {
  const int64_t degree = mix.layout.tensor;
  if (degree == 1) return std::nullopt;
  if (mix.model->has_tp_plan == false) return "the model has no tensor-parallel plan; use fsdp";
  for (const auto& [count, what] : {std::pair{mix.model->heads, "attention head"},
                                    std::pair{mix.model->kv_heads, "key-value head"}}) {
    if (count && *count % degree != 0) {
      return fmt::format("{} cannot be split among {} devices",
                         plural(static_cast<size_t>(*count), what), degree);
    }
  }
  if (mix.is_quantised()) {
    return fmt::format("tensor parallelism cannot split {}'s packed weights; use ddp",
                       mix.method());
  }
  return std::nullopt;
}

Reason check_sharding(const Mix& mix) {
  const Layout& layout = mix.layout;
  if ((mix.method() == "gptq-lora" && layout.shards_weights()) ||
      (mix.method() == "qlora" && layout.data == "zero3")) {
    return fmt::format("{} cannot shard {}'s packed weights; use ddp", layout.name(), mix.method());
  }
  if (mix.infers()) {
    if (layout.is_deepspeed()) return fmt::format("{} is for training; use ddp", layout.name());
    return std::nullopt;
  }
  const std::string optimizer = mix.get("optimizer");
  if (optimizer == "adafactor" && layout.is_deepspeed()) {
    return "adafactor needs matrices, which DeepSpeed flattens; use ddp, or adamw";
  }
  const bool needs_whole_weights = optimizer == "adafactor" || optimizer == "adamw-8bit";
  if (needs_whole_weights && !layout.is_deepspeed() && layout.shards_weights()) {
    return fmt::format("{} cannot update {}'s sharded weights; use ddp, or adamw", optimizer,
                       layout.name());
  }
  return std::nullopt;
}

Reason check_kernels(const Mix& mix) {
  const std::string precision = mix.get("precision");
  if (precision == "tf32" && mix.on_cpu()) return "a CPU has no tf32; use --precision fp32";
  if (mix.method() == "gptq-lora" && mix.get("weights") == "real") {
    return "gptq-lora runs on random weights only; leave out --weights";
  }
  if (mix.get("attention").starts_with("flash_attention")) {
    if (mix.on_cpu()) return mix.get("attention") + " needs a GPU; use --attention sdpa";
    if (precision == "fp32" || precision == "tf32") {
      return mix.get("attention") + " needs 16-bit activations; use --precision bf16";
    }
  }
  return std::nullopt;
}

Reason check_gpus(const Mix& mix) {
  if (!mix.on_local_gpus()) return std::nullopt;
  const size_t present = mix.inventory->gpus.size();
  if (static_cast<size_t>(mix.devices) > present) {
    return fmt::format("it needs {}, and PyTorch sees {}",
                       plural(static_cast<size_t>(mix.devices), "GPU"), present);
  }
  if (mix.inventory->bf16) return std::nullopt;
  const std::string precision = mix.get("precision");
  if (precision.starts_with("bf16")) return "this GPU has no bf16; use --precision fp16-mixed";
  // The two came with the same generation.
  if (precision == "tf32") return "this GPU has no tf32; use --precision fp32";
  return std::nullopt;
}

Reason check_packages(const Mix& mix) {
  if (!mix.inventory->is_local) return std::nullopt;
  struct Need {
    bool applies;
    std::string by;
    std::string_view package;
  };
  const std::array needs = {
      Need{mix.method() == "qlora", "qlora", "bitsandbytes"},
      Need{mix.method() == "gptq-lora", "gptq-lora", "gptqmodel"},
      Need{mix.method() == "gptq-lora", "gptq-lora", "optimum"},
      Need{mix.method() != "full", mix.method(), "peft"},
      Need{mix.get("optimizer") == "adamw-8bit" && !mix.infers(), "adamw-8bit", "bitsandbytes"},
      Need{mix.layout.is_deepspeed(), mix.layout.name(), "deepspeed"},
      Need{mix.get("attention") == "flash_attention_2", "flash_attention_2", "flash-attn"},
  };
  for (const Need& need : needs) {
    if (need.applies && !mix.inventory->versions.has(need.package)) {
      return fmt::format("{0} needs the Python package {1}; run `pip install {1}`", need.by,
                         need.package);
    }
  }
  return std::nullopt;
}

/// Faults that no machine would cure come first.
Reason check(const Mix& mix) {
  for (const auto rule : {check_device_count, check_tensor_parallelism, check_sharding,
                          check_kernels, check_gpus, check_packages}) {
    if (Reason reason = rule(mix)) return reason;
  }
  return std::nullopt;
}

}  // namespace

std::string read_layout(std::string_view text) {
  return lowercase(trim(text)) == "auto" ? "auto" : parse(text).name();
}

std::vector<std::string> valid_layouts(int64_t devices, const ModelFacts& model,
                                       const Properties& parameters, const Inventory& inventory) {
  if (devices <= 1) return {"none"};
  std::vector<std::string> names;
  const auto consider = [&](const Layout& layout) {
    if (!check({&parameters, &model, &inventory, layout, devices})) names.push_back(layout.name());
  };
  consider({"ddp"});
  consider({"fsdp"});
  // A plan that is not known to exist is not tried unasked.
  const int64_t widest = model.has_tp_plan == true ? std::min(devices, kWidestTensorGroup) : 1;
  for (int64_t tensor = 2; tensor <= widest; ++tensor) {
    for (const char* data : {"ddp", "fsdp", ""}) consider({data, tensor});
  }
  if (names.empty()) names.emplace_back("ddp");
  return names;
}

std::optional<std::string> why_unsupported(const Properties& parameters, const ModelFacts& model,
                                           const Inventory& inventory) {
  const int64_t devices = count_of(parameters, "devices");
  std::string name = parameters.get("parallel", "auto");
  if (name == "auto") name = valid_layouts(devices, model, parameters, inventory).front();
  return check({&parameters, &model, &inventory, parse(name), devices});
}

}  // namespace trainmark
