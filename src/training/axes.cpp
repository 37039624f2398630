// The part of frontend/model/model_suite.h that knows what each axis may hold.
#include <algorithm>

#include "base/text.h"
#include "frontend/model/model_suite.h"
#include "training/rules.h"

namespace trainmark {
namespace {

const std::map<std::string, std::vector<std::string>> kChoices{
    {"mode", {"train", "infer"}},
    {"method", {"full", "lora", "qlora", "gptq-lora"}},
    {"precision", {"fp32", "tf32", "bf16", "fp16", "bf16-mixed", "fp16-mixed"}},
    {"checkpointing", {"off", "on"}},
    {"compile", {"off", "on"}},
    {"optimizer", {"adamw", "adamw-8bit", "adafactor", "sgd"}},
};

/// What YAML and PyTorch call the same things.
const Properties kSynonyms{{"true", "on"},       {"false", "off"},      {"yes", "on"},
                           {"no", "off"},        {"float32", "fp32"},   {"float16", "fp16"},
                           {"bfloat16", "bf16"}, {"inference", "infer"}};

/// Kernels can also come from the hub or a plug-in, so only a near miss of a known one is refused.
std::string read_attention(const std::string& value) {
  const std::vector<std::string> known{"sdpa",
                                       "eager",
                                       "flex_attention",
                                       "flash_attention_2",
                                       "flash_attention_3",
                                       "flash_attention_4"};
  const std::string name = replace_all(lowercase(value), "-", "_");
  return closest(name, known) ? choose("--attention", name, known) : value;
}

}  // namespace

const std::vector<std::string>& model_axes() {
  static const std::vector<std::string> axes{
      "mode",      "seq",       "method",     "lora-rank",  "precision", "checkpointing", "compile",
      "optimizer", "attention", "accumulate", "new-tokens", "devices",   "parallel",      "batch"};
  return axes;
}

std::string read_axis_value(const std::string& axis, const std::string& value) {
  std::string word = lowercase(trim(value));
  if (const auto choices = kChoices.find(axis); choices != kChoices.end()) {
    const std::string meant = kSynonyms.get(word);
    const bool fits = std::count(choices->second.begin(), choices->second.end(), meant) > 0;
    return fits ? meant : choose("--" + axis, replace_all(word, "_", "-"), choices->second);
  }
  if (axis == "parallel") return read_layout(word);
  if (axis == "attention") return read_attention(std::string(trim(value)));
  if (axis == "batch" && word == "auto") return word;
  if (word.size() == 3 && word.starts_with('0')) {
    throw InputError(fmt::format("--{} has the value \"{}\"", axis, value),
                     "commas part the values of a list, so write 1024 and not 1,024");
  }
  return std::to_string(read_count("--" + axis, word, axis == "new-tokens" ? 0 : 1));
}

}  // namespace trainmark
