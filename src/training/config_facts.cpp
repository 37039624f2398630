#include "training/config_facts.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"

namespace trainmark {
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
    {"ForImageClassification", "image-classification"},
    {"WhisperForConditionalGeneration", "speech-to-text"},
    {"ForCTC", "ctc"},
    {"ForAudioClassification", "audio-classification"},
    {"ForObjectDetection", "object-detection"},
    {"ForSemanticSegmentation", "semantic-segmentation"},
    {"ForUniversalSegmentation", "universal-segmentation"},
    {"ForVideoClassification", "video-classification"}};

/// Families that have a tensor-parallel plan and sdpa in every transformers that we support.
constexpr std::string_view kLlamaLike[] = {"llama", "mistral", "mixtral",
                                           "qwen2", "qwen3",   "gemma"};

constexpr double kUsualClipSeconds = 30;

}  // namespace

ModelFacts facts_from_config(const ModelWorkload& model) {
  ModelFacts facts{.id = model.id, .config = model.config, .task = model.task};
  const Json config = model.config.empty() ? Json::object() : parse_json(model.config, model.id);
  const auto count = [&](std::initializer_list<const char*> keys) -> std::optional<int64_t> {
    for (const char* key : keys) {
      if (const auto given = parse_integer(model.options.get(fmt::format("set.{}", key))))
        return given;
    }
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
  if (facts.task.empty() && config.contains("architecture")) facts.task = "image-classification";
  if (facts.task == "sequence-classification" && config.contains("conv_stride"))
    facts.task = "audio-classification";
  const bool only_sees = facts.task.ends_with("segmentation") ||
                         is_among(facts.task, {"image-classification", "video-classification",
                                               "object-detection", "masked-image-modeling"});
  const bool only_hears = is_among(facts.task, {"ctc", "transducer", "audio-classification"});
  facts.has_tokens = !only_sees && !only_hears && facts.task != "custom";
  facts.has_images = only_sees || config.contains("vision_config");
  if (only_sees) facts.image_size = count({"image_size"});
  if (only_hears || facts.task == "speech-to-text") facts.audio_seconds = kUsualClipSeconds;
  facts.is_rotary = config.contains("rope_theta") || config.contains("rope_parameters");
  facts.layers = count({"num_hidden_layers", "n_layer", "num_layers"});
  facts.heads = count({"num_attention_heads", "n_head", "num_heads"});
  facts.kv_heads = count({"num_key_value_heads"});

  const Json type = config.value("model_type", Json());
  const std::string family = type.is_string() ? type.get<std::string>() : "";
  if (std::ranges::count(kLlamaLike, family) > 0) {
    facts.has_tp_plan = true;
    facts.is_rotary = true;
    facts.attention = "sdpa";
    facts.splits_context = true;
    facts.experts = family == "mixtral" ? count({"num_local_experts"}) : 0;
  }
  // Scaled positions reach further than the config's figure; the worker checks them on the node.
  const bool scaled = config.value("rope_scaling", Json()).is_object() ||
                      config.value("rope_parameters", Json()).is_object();
  if (!scaled)
    facts.max_context = count({"max_position_embeddings", "n_positions", "max_target_positions"});
  if (facts.max_context && contains(family, "roberta")) *facts.max_context -= 2;
  return facts;
}

}  // namespace trainmark
