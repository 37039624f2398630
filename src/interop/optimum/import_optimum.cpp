// The result folders of optimum-benchmark, in its current layout and in that of version 0.0.1.
#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "core/metric_table.h"
#include "interop/import_records.h"

namespace trainmark {
namespace {

/// The value under a dotted key; null where a part of the way is missing.
const Json& at(const Json& json, std::string_view key) {
  static const Json none;
  const Json* found = &json;
  for (const std::string& part : split(key, '.')) {
    if (!found->contains(part)) return none;
    found = &(*found)[part];
  }
  return *found;
}

std::string text_at(const Json& json, std::string_view key, std::string_view fallback = {}) {
  const Json& value = at(json, key);
  if (value.is_null()) return std::string(fallback);
  return value.is_string() ? value.get<std::string>() : dump_json(value);
}

bool is_set(const Json& json, std::string_view key) {
  const std::string text = lowercase(text_at(json, key));
  return !text.empty() && text != "false" && text != "[]" && text != "{}";
}

int64_t count_at(const Json& json, std::string_view key, std::string_view fallback) {
  const int64_t count = read_count(key, text_at(json, key, fallback));
  if (count > 1'000'000'000) throw InputError(fmt::format("{} is too large", key));
  return count;
}

/// A job's config, in either layout.
class Config {
 public:
  explicit Config(const Json& root)
      : root_(root),
        backend_(at(root, "backend")),
        scenario_(at(root, root.contains("scenario") ? "scenario" : "benchmark")),
        arguments_(at(scenario_, "training_arguments")) {}

  [[nodiscard]] int64_t processes() const {
    if (text_at(root_, "launcher.name") != "torchrun") return 1;
    return count_at(root_, "launcher.nproc_per_node", "1") *
           count_at(root_, "launcher.min_nodes", "1");
  }

  /// Given several GPUs, one Trainer process gives each its own batch, unless the model is split.
  [[nodiscard]] int64_t replicas() const { return is_split() ? processes() : devices(); }

  [[nodiscard]] ImportedAttempt record() const {
    ImportedAttempt record{.recipe = dump_json(backend_) + dump_json(scenario_),
                           .experiment = text_at(root_, "name", text_at(root_, "experiment_name")),
                           .environment = environment()};
    record.attempt.outcome = Outcome::ok;
    record.attempt.trial.parameters = parameters();
    record.attempt.hardware = record.environment.get(is_on_cpu() ? "cpu" : "gpu");
    return record;
  }

 private:
  /// Version 0.0.1 has these keys at the top.
  [[nodiscard]] std::string of_backend(std::string_view key) const {
    return text_at(backend_, key, text_at(root_, key));
  }

  [[nodiscard]] bool is_on_cpu() const { return of_backend("device") == "cpu"; }
  [[nodiscard]] bool is_split() const { return is_set(backend_, "device_map"); }

  [[nodiscard]] int64_t devices() const {
    if (text_at(root_, "launcher.name") == "torchrun" || is_on_cpu()) return processes();
    return std::max<int64_t>(1, static_cast<int64_t>(split_list(of_backend("device_ids")).size()));
  }

  [[nodiscard]] std::string method() const {
    const std::string peft = lowercase(text_at(backend_, "peft_type", of_backend("peft_strategy")));
    const std::string scheme = of_backend("quantization_scheme");
    if (peft == "lora" && scheme == "bnb") return "qlora";
    return (scheme.empty() ? "" : scheme + "-") + (peft.empty() ? "full" : peft);
  }

  [[nodiscard]] std::string precision() const {
    if (is_set(arguments_, "bf16")) return "bf16-mixed";
    if (is_set(arguments_, "fp16")) return "fp16-mixed";
    const std::string type = of_backend("torch_dtype");
    if (type.empty() || type == "float32") return is_set(arguments_, "tf32") ? "tf32" : "fp32";
    return replace_all(replace_all(type, "bfloat", "bf"), "float", "fp");
  }

  [[nodiscard]] std::string layout() const {
    if (is_set(arguments_, "deepspeed")) {
      const std::string stage = text_at(arguments_, "deepspeed.zero_optimization.stage");
      return stage.empty() ? "deepspeed" : "zero" + stage;
    }
    if (is_set(arguments_, "fsdp")) return "fsdp";
    if (devices() == 1) return "none";
    return processes() > 1 ? "ddp" : is_split() ? "device-map" : "dp";
  }

  [[nodiscard]] Properties parameters() const {
    const auto count = [](const Json& json, std::string_view key, std::string_view fallback) {
      return std::to_string(count_at(json, key, fallback));
    };
    if (of_backend("model").empty()) throw InputError("its config names no model");
    const bool compiled = is_set(backend_, "torch_compile") || is_set(arguments_, "torch_compile");
    Properties axes{{"model", of_backend("model")},
                    {"method", method()},
                    {"seq", count(scenario_, "dataset_shapes.sequence_length", "16")},
                    {"batch", count(arguments_, "per_device_train_batch_size", "2")},
                    {"precision", precision()},
                    {"devices", std::to_string(devices())},
                    {"parallel", layout()},
                    {"checkpointing", is_set(arguments_, "gradient_checkpointing") ? "on" : "off"},
                    {"compile", compiled ? "on" : "off"},
                    {"accumulate", count(arguments_, "gradient_accumulation_steps", "1")}};
    if (is_set(backend_, "peft_config.r"))
      axes.set("lora-rank", text_at(backend_, "peft_config.r"));
    for (const char* medium : {"image", "audio", "speech", "object", "segmentation"}) {
      if (contains(of_backend("task"), medium)) axes.erase("seq");
    }
    return axes;
  }

  [[nodiscard]] Properties environment() const {
    const Json& facts = at(root_, "environment");
    Properties environment{{"imported from", "optimum-benchmark"}};
    const auto set = [&](std::string_view name, std::string_view value) {
      if (!trim(value).empty()) environment.set(name, std::string(trim(value)));
    };
    set("cpu", text_at(facts, "cpu"));
    const Json& gpus = at(facts, facts.contains("gpus") ? "gpus" : "gpu");
    const Json& gpu = gpus.is_array() && !gpus.empty() ? gpus.front() : gpus;
    if (gpu.is_string()) set("gpu", gpu.get<std::string>());
    set("torch", text_at(backend_, "version"));
    for (const std::string name : {"python", "transformers", "accelerate", "peft"}) {
      set(name, text_at(facts, name + "_version"));
    }
    return environment;
  }

  const Json& root_;
  const Json& backend_;
  const Json& scenario_;
  const Json& arguments_;
};

/// Only for a job of one process. For several, the report sums their memory and mixes their steps.
void add_what_one_process_saw(const Json& report, Attempt& attempt) {
  const auto add_memory = [&](std::string_view name, std::string_view key) {
    const Json& megabytes = at(at(report, "train.memory"), key);
    if (!megabytes.is_number() || megabytes <= 0 || find_metric(attempt.metrics, name)) return;
    attempt.metrics.push_back(standard_metric(name, megabytes.get<double>() * 1e6));
  };
  if (attempt.trial.parameters.get("devices") == "1") {
    add_memory("peak_memory_bytes", "max_allocated");
    add_memory("peak_device_memory_bytes", "max_process_vram");
    if (!at(report, "train.memory.max_allocated").is_number()) {
      add_memory("peak_device_memory_bytes", "max_ram");
    }
  }
  for (const char* key : {"warmup.latency.values", "train.latency.values"}) {
    attempt.warmup_steps = attempt.steps.size();
    for (const Json& step : at(report, key)) attempt.steps.push_back(step.get<double>());
  }
}

ImportedAttempt read_report(const Config& config, const Json& report) {
  ImportedAttempt record = config.record();
  Attempt& attempt = record.attempt;
  const Json& mean = at(report, "train.latency.mean");
  if (mean.is_null() || mean.get<double>() <= 0) {
    attempt.outcome = Outcome::no_metric;
    attempt.reason = {NoticeCode::metric_missing,
                      "its report has no latency, and its throughput cannot be trusted"};
    return record;
  }
  // The report's own throughput is too high by a factor of the step count.
  const Properties& axes = attempt.trial.parameters;
  Metric samples = standard_metric("samples_per_second",
                                   static_cast<double>(count_of(axes, "batch")) *
                                       static_cast<double>(count_of(axes, "accumulate")) *
                                       static_cast<double>(config.replicas()) / mean.get<double>());
  samples.n = std::max<size_t>(1, at(report, "train.latency.values").size() / config.processes());
  attempt.metrics = rates_of(samples, axes);
  attempt.metrics.push_back(standard_metric("step_seconds", mean.get<double>()));
  attempt.metrics.back().n = samples.n;
  if (config.processes() == 1) add_what_one_process_saw(report, attempt);
  return record;
}

/// What `read` returns. A fault without a place gets the file.
template <typename Read>
auto reading(const std::string& file, const Read& read) {
  try {
    return read();
  } catch (const InputError& fault) {
    if (!fault.place().file.empty()) throw;
    throw InputError(fault.what(), fault.hint(), {file});
  } catch (const Json::exception& fault) {
    throw InputError(fmt::format("the report is damaged: {}", fault.what()), "", {file});
  }
}

}  // namespace

ImportedAttempt read_optimum_report(const Json& config, const Json& report,
                                    const std::string& file) {
  if (!report.contains("train")) {
    throw NoResult("this report of optimum-benchmark is not of training", "", {file});
  }
  return reading(file, [&] { return read_report(Config(config), report); });
}

ImportedAttempt read_optimum_config(const Json& config, const std::string& file) {
  return reading(file, [&] { return Config(config).record(); });
}

}  // namespace trainmark
