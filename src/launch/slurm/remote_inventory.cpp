#include "launch/slurm/remote_inventory.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "launch/local/local_launcher.h"
#include "os/terminal.h"
#include "probe/environment.h"
#include "training/device_table.h"

namespace trainmark::slurm {
namespace {

/// The ends of transformers' class names.
constexpr std::pair<std::string_view, std::string_view> kTasks[] = {
    {"ForCausalLM", "causal-lm"},
    {"LMHeadModel", "causal-lm"},
    {"ForMaskedLM", "masked-lm"},
    {"T5ForConditionalGeneration", "seq2seq"},
    {"ForSequenceClassification", "sequence-classification"},
    {"ForTokenClassification", "token-classification"},
    {"ForQuestionAnswering", "question-answering"},
    {"ForImageClassification", "image-classification"}};

/// Families that have a tensor-parallel plan and sdpa in every transformers that we support.
constexpr std::string_view kLlamaLike[] = {"llama", "mistral", "mixtral",
                                           "qwen2", "qwen3",   "gemma"};

ModelFacts facts_from_config(const ModelWorkload& model) {
  ModelFacts facts{.id = model.id, .config = model.config, .task = model.task};
  const Json config = model.config.empty() ? Json::object() : parse_json(model.config, model.id);
  const auto count = [&](std::initializer_list<const char*> keys) -> std::optional<int64_t> {
    for (const char* key : keys) {
      const Json value = config.value(key, Json());
      if (value.is_number_integer()) return value.get<int64_t>();
    }
    return std::nullopt;
  };
  const std::string classes = dump_json(config.value("architectures", Json()));
  for (const auto& [ending, task] : kTasks) {
    if (facts.task.empty() && contains(classes, fmt::format("{}\"", ending))) facts.task = task;
  }
  if (contains(model.id, ".py:")) facts.task = "custom";
  facts.has_tokens = facts.task != "image-classification" && facts.task != "custom";
  facts.layers = count({"num_hidden_layers", "n_layer", "num_layers"});
  facts.heads = count({"num_attention_heads", "n_head", "num_heads"});
  facts.kv_heads = count({"num_key_value_heads"});

  const Json type = config.value("model_type", Json());
  const std::string family = type.is_string() ? type.get<std::string>() : "";
  if (std::ranges::count(kLlamaLike, family) > 0) {
    facts.has_tp_plan = true;
    facts.attention = "sdpa";
  }
  // Scaled positions reach further than the config's figure; the worker checks them on the node.
  const bool scaled = config.value("rope_scaling", Json()).is_object() ||
                      config.value("rope_parameters", Json()).is_object();
  if (!scaled) facts.max_context = count({"max_position_embeddings", "n_positions"});
  if (facts.max_context && contains(family, "roberta")) *facts.max_context -= 2;
  return facts;
}

std::vector<ModelFacts> facts_of(const Settings& settings,
                                 const std::vector<ModelWorkload>& models) {
  const Properties versions = python_versions(settings.python);
  if (versions.has("torch") && versions.has("transformers")) {
    try {
      return make_local_launcher(settings, false)->describe(models).models;
    } catch (const Error& fault) {
      // An unknown or gated model would fail on the nodes too. A login node's limits would not.
      const auto is_named = [&](const auto& model) { return contains(fault.what(), model.id); };
      if (std::ranges::any_of(models, is_named)) throw;
      warn(fmt::format("PyTorch does not work on this node: {}", fault.what()));
    }
  }
  std::vector<ModelFacts> facts;
  facts.reserve(models.size());
  for (const ModelWorkload& model : models) facts.push_back(facts_from_config(model));
  return facts;
}

bool has_bf16(const std::string& gpu_type) {
  // Sites call their types "v100" or "t4", which the table knows by size.
  return std::ranges::none_of(device_models(), [&](const DeviceModel& model) {
    return !model.has_bf16 && contains(lowercase(gpu_type), split(model.name, '-').front());
  });
}

}  // namespace

Inventory remote_inventory(const Settings& settings, const Options& options, const Site& site,
                           const std::vector<ModelWorkload>& models) {
  Inventory inventory{.is_local = false, .bf16 = has_bf16(options.gpu_type)};
  bool any_gpu = site.partitions.empty();
  for (const std::string& name :
       options.partitions.empty() ? std::vector<std::string>{""} : options.partitions) {
    const Partition* partition = site.find(name);
    if (partition == nullptr) continue;
    any_gpu = any_gpu || partition->most_gpus > 0;
    if (options.gpu_type.empty() && !std::ranges::all_of(partition->gpu_types, has_bf16)) {
      inventory.bf16 = false;
    }
  }
  if (any_gpu) inventory.gpus.push_back({.name = options.gpu_type});
  inventory.models = facts_of(settings, models);
  return inventory;
}

}  // namespace trainmark::slurm
