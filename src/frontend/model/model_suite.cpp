#include "frontend/model/model_suite.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "frontend/model/model_source.h"
#include "os/process.h"
#include "training/axes.h"
#include "training/rules.h"

namespace trainmark {
namespace {

using Values = std::vector<std::string>;
using Axes = std::map<std::string, Values>;

/// Each value in its one spelling, and once. Counts the trials before any is made.
Axes read_axes(const ModelStudy& study) {
  Axes axes;
  auto count = static_cast<double>(study.models.size());
  for (const auto& [axis, values] : study.axes) {
    const std::string name = choose("axis", axis, axis_names());
    if (values.empty()) throw InputError(fmt::format("--{} has no value", name));
    count *= static_cast<double>(values.size());
    check_trial_count(count);
    for (const std::string& value : values) add_once(axes[name], find_axis(name)->read(value));
  }
  return axes;
}

/// Without this check, training would silently be measured in PyTorch and not in the runtime.
void check_mode_of_runtimes(const Axes& axes) {
  if (!axes.contains("runtime") || axes.at("runtime") == Values{"torch"}) return;
  if (axes.contains("mode") && std::ranges::count(axes.at("mode"), "infer") > 0) return;
  throw InputError("other runtimes than torch do not train", "add --mode infer");
}

std::string read_task(const std::string& task) {
  if (task.empty()) return task;
  // The names of transformers' pipelines, which optimum-benchmark uses too.
  const Properties pipelines{{"text-generation", "causal-lm"},
                             {"fill-mask", "masked-lm"},
                             {"text2text-generation", "seq2seq"},
                             {"text-classification", "sequence-classification"},
                             {"automatic-speech-recognition", "speech-to-text"},
                             {"zero-shot-image-classification", "contrastive"}};
  const std::string name = replace_all(lowercase(task), "_", "-");
  return choose("--task", pipelines.get(name, name), task_names());
}

/// As a trial's parameter: the same text for the same keys in any order.
std::string overrides_text(const Properties& overrides) {
  Values parts;
  for (const auto& [key, value] : overrides) parts.push_back(fmt::format("{}={}", key, value));
  std::ranges::sort(parts);
  return join(parts, ",");
}

/// A misspelt shape is taken for a hub id, so the hub's refusal gets the suggestion.
Inventory describe_or_suggest(const std::vector<ModelWorkload>& models, const Describe& describe) {
  try {
    return describe(models);
  } catch (const ModelError& refusal) {
    const auto model = std::ranges::find(models, refusal.id(), &ModelWorkload::id);
    const auto shape = closest(refusal.id(), built_in_shapes());
    if (shape && model != models.end() && model->config.empty()) {
      throw InputError(refusal.what(), fmt::format("did you mean the built-in \"{}\"?", *shape));
    }
    throw;
  }
}

/// PyTorch reads the first of these variables that is set.
bool has_expandable_segments(const ModelStudy& study) {
  for (const char* name :
       {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_HIP_ALLOC_CONF", "PYTORCH_ALLOC_CONF"}) {
    const auto options = study.variables.has(name) ? study.variables.find(name) : variable(name);
    if (options) return contains(replace_all(*options, " ", ""), "expandable_segments:True");
  }
  return false;
}

/// Expands the axes for one model.
struct Expansion {
  const ModelStudy& study;
  const Axes& asked;
  Target target;
  bool default_bf16;
  bool segments_expand = has_expandable_segments(study);

  [[nodiscard]] AxisContext context(const Properties& so_far) const {
    return {target.model, so_far, default_bf16, segments_expand};
  }

  /// None where the axis does not apply.
  [[nodiscard]] Values values_of(const Axis& axis, const Properties& so_far) const {
    if (axis.applies != nullptr && !axis.applies(context(so_far))) return {};
    if (!axis.in_inference.empty() && TrainingPoint(so_far).infers) return {axis.in_inference};
    Values values =
        asked.contains(axis.name) ? asked.at(axis.name) : Values{axis.default_in(context(so_far))};
    if (!asked.contains(axis.name)) std::erase(values, "");
    return axis.type == AxisType::layout ? layouts_for(values, TrainingPoint(so_far)) : values;
  }

  [[nodiscard]] Values layouts_for(const Values& named, const TrainingPoint& point) const {
    // In a study of scaling, one device is the baseline of every layout.
    const bool is_baseline = point.devices == 1 && varies("devices");
    Values layouts;
    for (const std::string& name : named) {
      if (name != "auto" && !is_baseline) {
        add_once(layouts, name);
        continue;
      }
      for (const Layout& layout : valid_layouts(point, target)) add_once(layouts, layout.name());
    }
    return layouts;
  }

  [[nodiscard]] bool varies(const std::string& axis) const {
    return asked.contains(axis) && asked.at(axis).size() > 1;
  }

  /// The model, method, context and batch, then each axis that varies or is not at its default.
  [[nodiscard]] std::string name_of(const Properties& parameters) const {
    std::string name = parameters.get("model") + " " + parameters.get("method");
    if (parameters.has("seq")) name += " seq=" + parameters.get("seq");
    name += " batch=" + (parameters.get("batch") == "auto" ? "{batch}" : parameters.get("batch"));
    for (const Axis& axis : axis_table()) {
      const auto value = parameters.find(axis.name);
      if (!value || is_among(axis.name, {"method", "seq", "batch"})) continue;
      if (axis.type == AxisType::layout
              ? *value != "none"
              : varies(axis.name) || *value != axis.default_in(context(parameters))) {
        name += fmt::format(" {}={}", axis.name, *value);
      }
    }
    return parameters.has("set") ? name + " " + parameters.get("set") : name;
  }

  /// The longest --seq that leaves room for the tokens to be generated.
  [[nodiscard]] int64_t longest_seq(const Properties& parameters) const {
    return target.model.max_context.value_or(INT64_MAX) - TrainingPoint(parameters).new_tokens;
  }

  [[nodiscard]] std::optional<Notice> overlong(const Properties& parameters) const {
    const TrainingPoint point(parameters);
    const ModelFacts& facts = target.model;
    const int64_t generated = facts.task == "seq2seq" ? 0 : point.new_tokens;
    if (!facts.max_context || point.seq + generated <= *facts.max_context) return std::nullopt;
    return Notice{NoticeCode::context_too_long,
                  fmt::format("a context of {}{} is longer than the {} that {} allows",
                              point.seq + generated, generated > 0 ? " with the new tokens" : "",
                              *facts.max_context, parameters.get("model"))};
  }

  /// A rotary model runs beyond its stated context, and the worker notes that it does.
  [[nodiscard]] std::optional<Notice> cannot_reach(const Properties& parameters) const {
    return target.model.is_rotary ? std::nullopt : overlong(parameters);
  }

  /// Sets the accumulation, or says why none gives the global batch.
  std::optional<Notice> reach_global_batch(Properties& parameters) const {
    const TrainingPoint point(parameters);
    if (!study.global_batch || !point.batch || point.infers) return std::nullopt;
    const int64_t at_once = *point.batch * point.replicas();
    if (*study.global_batch % at_once != 0) {
      return Notice{NoticeCode::global_batch,
                    fmt::format("--global-batch {} is not a multiple of batch x replicas, {}",
                                *study.global_batch, at_once)};
    }
    parameters.set("accumulate", std::to_string(*study.global_batch / at_once));
    return std::nullopt;
  }

  [[nodiscard]] Trial trial_of(Properties parameters) const {
    if (!target.model.task.empty()) parameters.set("task", target.model.task);
    if (parameters.has("lora-rank") && !study.lora_targets.empty()) {
      parameters.set("lora-targets", join(study.lora_targets, ","));
    }
    if (study.options.get("weights") == "true") parameters.set("weights", "real");
    if (!study.overrides.empty()) parameters.set("set", overrides_text(study.overrides));
    if (!asked.contains("seq") && overlong(parameters)) {
      parameters.set("seq", std::to_string(std::max<int64_t>(longest_seq(parameters), 1)));
    }
    auto obstacle = reach_global_batch(parameters);
    Trial trial{.name = name_of(parameters), .parameters = parameters, .kind = WorkloadKind::model};
    for (const Axis& axis : axis_table()) {
      if (axis.is_models_own &&
          parameters.find(axis.name) == axis.default_in(context(parameters))) {
        trial.implied.push_back(axis.name);
      }
    }
    if (!obstacle) obstacle = cannot_reach(parameters);
    if (!obstacle) obstacle = why_unsupported(TrainingPoint(parameters), target);
    if (obstacle) {
      trial.verdict = Outcome::unsupported;
      trial.reason = {obstacle->code, obstacle->line()};
    }
    for (const auto& [axis, value] : parameters) {
      if (is_searched_axis(axis, study.global_batch.has_value())) continue;
      trial.cell += fmt::format("{}={} ", axis, value);
    }
    return trial;
  }

  /// Adds a trial for each way to go on from the first `depth` axes.
  void expand(Suite& suite, const Properties& so_far, size_t depth = 0) const {
    if (depth == axis_table().size()) return suite.add(trial_of(so_far));
    const Axis& axis = axis_table()[depth];
    const Values values = values_of(axis, so_far);
    if (values.empty()) return expand(suite, so_far, depth + 1);
    for (const std::string& value : values) {
      Properties next = so_far;
      next.set(axis.name, value);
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

std::vector<std::string> task_names() {
  return {"causal-lm",
          "masked-lm",
          "seq2seq",
          "sequence-classification",
          "token-classification",
          "question-answering",
          "image-classification",
          "image-text-to-text",
          "speech-to-text",
          "ctc",
          "transducer",
          "contrastive",
          "audio-classification",
          "video-classification",
          "object-detection",
          "semantic-segmentation",
          "universal-segmentation",
          "masked-image-modeling",
          "masked-image-text",
          "pretraining",
          "features"};
}

void check_trial_count(double count) {
  if (count <= kMostTrials) return;
  throw InputError(
      fmt::format("the axes make more than the limit of {} trials", format_number(kMostTrials)));
}

void add_override(ModelStudy& study, std::string_view key, std::string_view value) {
  const std::string name = replace_all(std::string(trim(key)), "-", "_");
  std::string text(trim(value));
  if (name.empty() || text.empty()) {
    throw InputError(fmt::format("--set needs a key and a value, not \"{}={}\"", key, value),
                     "write --set num_hidden_layers=4");
  }
  if (const auto count = parse_count(text)) text = std::to_string(*count);
  if (is_among(text, {"True", "False"})) text = lowercase(text);
  if (text == "None") text = "null";
  if (text.starts_with('[') || text.starts_with('{'))
    text = dump_json(parse_json(text, "--set " + name));
  if (study.overrides.get(name, text) != text) {
    throw InputError(fmt::format("--set gives {} two values", name),
                     "make a run for each, and see them together with `trainmark report`");
  }
  study.overrides.set(name, text);
}

void add_models(Suite& suite, const ModelStudy& study, const Describe& describe) {
  Axes asked = read_axes(study);
  check_mode_of_runtimes(asked);
  if (study.global_batch) asked.erase("accumulate");  // The flag beats what a file says.
  if (!study.device.empty()) static_cast<void>(choose("--device", study.device, {"cpu", "cuda"}));
  Values typed;
  for (const std::string& name : study.models) add_once(typed, name);
  Values names;
  std::vector<ModelWorkload> models;
  for (const std::string& operand : typed) {
    const auto [name, source] = split_label(operand);
    if (std::ranges::count(names, name) > 0) {
      throw InputError(fmt::format("two models are called {}", name), "give each its own name");
    }
    names.push_back(name);
    ModelWorkload& model = models.emplace_back(find_model(source));
    model.task = read_task(study.task);
    model.trust_remote_code = study.trust_remote_code;
    model.options = study.options;
    if (!study.overrides.empty() && contains(model.id, ".py:")) {
      throw InputError(fmt::format("--set changes a config, and {} has none", name),
                       "change the function itself");
    }
    for (const auto& [key, value] : study.overrides) model.options.set("set." + key, value);
  }

  Inventory inventory = describe_or_suggest(models, describe);
  inventory.models.resize(models.size());
  std::optional<bool> has_bf16 = study.target_has_bf16;
  if (!has_bf16 && inventory.is_local && !inventory.gpus.empty()) has_bf16 = inventory.bf16;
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
    suite.workloads.push_back({.name = names[i], .what = models[i]});
    Expansion expansion{study, asked, target_of(facts, inventory),
                        has_bf16.value_or(inventory.bf16)};
    expansion.target.gpu_has_bf16 = has_bf16;
    expansion.target.gpu_has_fp8 = study.target_has_fp8;
    const size_t first = suite.trials.size();
    expansion.expand(suite, {{"model", names[i]}, {"device", device}});
    for (size_t t = first; t < suite.trials.size(); ++t) {
      const auto cause = expansion.cannot_reach(suite.trials[t].parameters);
      any_fits = any_fits || !cause;
      if (cause && !too_long) {
        too_long.emplace(
            cause->cause,
            fmt::format("use --seq {} or less", expansion.longest_seq(suite.trials[t].parameters)));
      }
    }
  }
  if (too_long && !any_fits) throw InputError(*too_long);
}

}  // namespace trainmark
