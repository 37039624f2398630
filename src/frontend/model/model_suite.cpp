#include "frontend/model/model_suite.h"

#include <algorithm>

#include "base/text.h"
#include "frontend/model/model_source.h"
#include "training/rules.h"

namespace trainmark {
namespace {

constexpr int64_t kDefaultContext = 1024;

using Values = std::vector<std::string>;
using Axes = std::map<std::string, Values>;

const Properties kDefaults{{"mode", "train"},        {"method", "full"},  {"lora-rank", "8"},
                           {"checkpointing", "off"}, {"compile", "off"},  {"optimizer", "adamw"},
                           {"accumulate", "1"},      {"devices", "1"},    {"parallel", "auto"},
                           {"batch", "auto"},        {"new-tokens", "32"}};

/// Each value in its one spelling, and once. Counts the trials before any is made.
Axes read_axes(const ModelStudy& study) {
  Axes axes;
  auto count = static_cast<double>(study.models.size());
  for (const auto& [axis, values] : study.axes) {
    const std::string name = choose("axis", axis, model_axes());
    if (values.empty()) throw InputError(fmt::format("--{} has no value", name));
    count *= static_cast<double>(values.size());
    if (count > kMostTrials) {
      throw InputError(fmt::format("the axes make more than the limit of {} trials",
                                   format_number(kMostTrials)));
    }
    for (const std::string& value : values) add_once(axes[name], read_axis_value(name, value));
  }
  return axes;
}

std::string read_task(const std::string& task) {
  if (task.empty()) return task;
  // The names of transformers' pipelines, which optimum-benchmark uses too.
  const Properties pipelines{{"text-generation", "causal-lm"},
                             {"fill-mask", "masked-lm"},
                             {"text2text-generation", "seq2seq"},
                             {"text-classification", "sequence-classification"}};
  const std::string name = replace_all(lowercase(task), "_", "-");
  return choose("--task", pipelines.get(name, name),
                {"causal-lm", "masked-lm", "seq2seq", "sequence-classification",
                 "token-classification", "question-answering", "image-classification"});
}

/// A misspelt shape is taken for a hub id, so the hub's refusal gets the suggestion.
Inventory describe_or_suggest(const std::vector<ModelWorkload>& models, const Describe& describe) {
  try {
    return describe(models);
  } catch (const InputError& refusal) {
    for (const ModelWorkload& model : models) {
      if (!model.config.empty() || !contains(refusal.what(), model.id)) continue;
      if (const auto shape = closest(model.id, built_in_shapes())) {
        throw InputError(refusal.what(), fmt::format("did you mean the built-in \"{}\"?", *shape));
      }
    }
    throw;
  }
}

/// Expands the axes for one model.
struct Expansion {
  const ModelStudy& study;
  const Axes& asked;
  const Inventory& inventory;
  const ModelFacts& facts;
  std::string device;

  [[nodiscard]] std::string default_of(const std::string& axis) const {
    if (axis == "seq") {
      return std::to_string(std::min(kDefaultContext, facts.max_context.value_or(kDefaultContext)));
    }
    if (axis == "precision") {
      const bool bf16 = study.hypothetical ? study.target_has_bf16 : inventory.bf16;
      return device == "cuda" && bf16 ? "bf16" : "fp32";
    }
    return axis == "attention" ? facts.attention : kDefaults.get(axis);
  }

  [[nodiscard]] bool applies(const std::string& axis, const Properties& so_far) const {
    if (axis == "seq") return facts.has_tokens;
    if (axis == "lora-rank") return so_far.get("method") != "full";
    if (axis == "new-tokens") {
      const bool generates =
          facts.task.empty() || facts.task == "causal-lm" || facts.task == "seq2seq";
      return so_far.get("mode") == "infer" && generates;
    }
    return axis != "attention" || asked.contains(axis) || !facts.attention.empty();
  }

  [[nodiscard]] Values values_of(const std::string& axis, const Properties& so_far) const {
    Values values = asked.contains(axis) ? asked.at(axis) : Values{default_of(axis)};
    if (axis == "accumulate" && so_far.get("mode") == "infer") return {"1"};
    if (axis != "parallel") return values;
    const int64_t devices = count_of(so_far, "devices");
    const bool has_more_devices = asked.contains("devices") && asked.at("devices").size() > 1;
    Values layouts;
    for (const std::string& value : values) {
      // In a study of scaling, one device is the baseline of every layout.
      if (value != "auto" && !(devices == 1 && has_more_devices)) {
        add_once(layouts, value);
        continue;
      }
      for (const std::string& layout : valid_layouts(devices, facts, so_far, inventory)) {
        add_once(layouts, layout);
      }
    }
    return layouts;
  }

  [[nodiscard]] std::string name_of(const Properties& parameters) const {
    std::string name = parameters.get("model") + " " + parameters.get("method");
    if (parameters.has("seq")) name += " seq=" + parameters.get("seq");
    name += " batch=" + (parameters.get("batch") == "auto" ? "{batch}" : parameters.get("batch"));
    for (const std::string& axis : model_axes()) {
      const auto value = parameters.find(axis);
      if (!value || axis == "method" || axis == "seq" || axis == "batch") continue;
      const bool varies = asked.contains(axis) && asked.at(axis).size() > 1;
      if (axis == "parallel" ? *value != "none" : varies || *value != default_of(axis)) {
        name += fmt::format(" {}={}", axis, *value);
      }
    }
    return name;
  }

  [[nodiscard]] std::optional<std::string> overlong(const Properties& parameters) const {
    const int64_t generated = facts.task == "seq2seq" ? 0 : count_of(parameters, "new-tokens", 0);
    const int64_t context = count_of(parameters, "seq", 0) + generated;
    if (!facts.max_context || context <= *facts.max_context) return std::nullopt;
    return fmt::format("a context of {}{} is longer than the {} that {} allows", context,
                       generated > 0 ? " with the new tokens" : "", *facts.max_context,
                       parameters.get("model"));
  }

  /// Sets the accumulation, or says why none gives the global batch.
  std::optional<std::string> reach_global_batch(Properties& parameters) const {
    if (!study.global_batch || parameters.get("batch") == "auto") return std::nullopt;
    const int64_t at_once = count_of(parameters, "batch") * replicas_of({.parameters = parameters});
    if (*study.global_batch % at_once != 0) {
      return fmt::format("--global-batch {} is not a multiple of batch x replicas, {}",
                         *study.global_batch, at_once);
    }
    parameters.set("accumulate", std::to_string(*study.global_batch / at_once));
    return std::nullopt;
  }

  [[nodiscard]] Trial trial_of(Properties parameters) const {
    if (!facts.task.empty()) parameters.set("task", facts.task);
    if (parameters.has("lora-rank") && !study.lora_targets.empty()) {
      parameters.set("lora-targets", join(study.lora_targets, ","));
    }
    if (study.options.get("weights") == "true") parameters.set("weights", "real");
    // The default context leaves room for the tokens to be generated.
    if (!asked.contains("seq") && overlong(parameters)) {
      const int64_t room = *facts.max_context - count_of(parameters, "new-tokens", 0);
      parameters.set("seq", std::to_string(std::max<int64_t>(room, 1)));
    }
    auto obstacle = reach_global_batch(parameters);
    Trial trial{.name = name_of(parameters), .parameters = parameters};
    if (!obstacle) obstacle = overlong(parameters);
    if (!obstacle) obstacle = why_unsupported(parameters, facts, inventory);
    if (obstacle) {
      trial.verdict = Outcome::unsupported;
      trial.cause = *obstacle;
    }
    for (const auto& [axis, value] : parameters) {
      const bool chosen =
          axis == "batch" || axis == "parallel" || (axis == "accumulate" && study.global_batch);
      if (!chosen) trial.cell += fmt::format("{}={} ", axis, value);
    }
    return trial;
  }

  void expand(Suite& suite, const Properties& so_far, size_t depth = 0) const {
    if (depth == model_axes().size()) return suite.add(trial_of(so_far));
    const std::string& axis = model_axes()[depth];
    if (!applies(axis, so_far)) return expand(suite, so_far, depth + 1);
    for (const std::string& value : values_of(axis, so_far)) {
      Properties next = so_far;
      next.set(axis, value);
      expand(suite, next, depth + 1);
    }
  }
};

std::string device_of(const ModelStudy& study, const Inventory& inventory) {
  if (study.device.empty()) return inventory.gpus.empty() ? "cpu" : "cuda";
  std::string device = choose("--device", study.device, {"cpu", "cuda"});
  if (device == "cuda" && inventory.is_local && inventory.gpus.empty()) {
    throw InputError("--device cuda: PyTorch sees no GPU here",
                     "`trainmark doctor` says why; `trainmark fit --gpu h100` needs none");
  }
  return device;
}

}  // namespace

void add_models(Suite& suite, const ModelStudy& study, const Describe& describe) {
  const Axes asked = read_axes(study);
  if (study.global_batch && asked.contains("mode") && asked.at("mode") != Values{"train"}) {
    throw InputError("--global-batch accumulates gradients, and inference has none");
  }
  if (!study.device.empty()) static_cast<void>(choose("--device", study.device, {"cpu", "cuda"}));
  Values names;
  for (const std::string& name : study.models) add_once(names, name);
  std::vector<ModelWorkload> models;
  for (const std::string& name : names) {
    ModelWorkload& model = models.emplace_back(find_model(name));
    model.task = read_task(study.task);
    model.trust_remote_code = study.trust_remote_code;
    model.options = study.options;
  }

  Inventory inventory = describe_or_suggest(models, describe);
  inventory.models.resize(models.size());
  if (study.hypothetical) inventory.is_local = false;
  const std::string device = device_of(study, inventory);
  if (!inventory.is_local && inventory.gpus.empty()) inventory.bf16 = true;

  std::optional<InputError> too_long;
  bool any_fits = false;
  for (size_t i = 0; i < models.size(); ++i) {
    ModelFacts& facts = inventory.models[i];
    if (facts.task.empty()) facts.task = models[i].task;
    if (!facts.config.empty()) models[i].config = facts.config;
    models[i].task = facts.task;
    suite.workloads.push_back({.name = names[i], .model = models[i]});
    const Expansion expansion{study, asked, inventory, facts, device};
    const size_t first = suite.trials.size();
    expansion.expand(suite, {{"model", names[i]}, {"device", device}});
    for (size_t t = first; t < suite.trials.size(); ++t) {
      const auto cause = expansion.overlong(suite.trials[t].parameters);
      any_fits = any_fits || !cause;
      if (cause && !too_long) {
        const int64_t room =
            *facts.max_context - count_of(suite.trials[t].parameters, "new-tokens", 0);
        too_long.emplace(*cause, fmt::format("use --seq {} or less", room));
      }
    }
  }
  if (too_long && !any_fits) throw InputError(*too_long);
}

}  // namespace trainmark
