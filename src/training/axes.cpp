#include "training/axes.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "training/layout.h"

namespace trainmark {
namespace {

constexpr int64_t kDefaultContext = 1024;
constexpr int64_t kLeastText = 64;

std::string default_context(const AxisContext& at) {
  // With room for some text beside an image and a clip.
  const int64_t needed = at.model.media_tokens.value_or(0) + kLeastText;
  const int64_t context = (needed + kDefaultContext - 1) / kDefaultContext * kDefaultContext;
  return std::to_string(std::min(context, at.model.max_context.value_or(context)));
}

std::string default_image_size(const AxisContext& at) {
  return at.model.image_size ? std::to_string(*at.model.image_size) : "";
}

std::string default_audio_seconds(const AxisContext& at) {
  return at.model.audio_seconds ? fmt::format("{}", *at.model.audio_seconds) : "";
}

std::string default_precision(const AxisContext& at) {
  return at.earlier.get("device") == "cuda" && at.gpu_has_bf16 ? "bf16" : "fp32";
}

std::string default_attention(const AxisContext& at) { return at.model.attention; }

std::string default_allocator(const AxisContext& at) {
  return at.segments_expand ? "expandable" : "default";
}

bool on_gpu(const AxisContext& at) { return at.earlier.get("device") == "cuda"; }

bool has_tokens(const AxisContext& at) { return at.model.has_tokens; }

bool has_images(const AxisContext& at) { return at.model.has_images; }

bool has_audio(const AxisContext& at) { return at.model.audio_seconds.has_value(); }

bool has_adapters(const AxisContext& at) { return at.earlier.get("method") != "full"; }

bool trains(const AxisContext& at) { return at.earlier.get("mode") != "infer"; }

bool infers(const AxisContext& at) { return !trains(at); }

bool trains_adapters(const AxisContext& at) { return has_adapters(at) && trains(at); }

bool generates(const AxisContext& at) {
  return !trains(at) && is_among(at.model.task, {"", "causal-lm", "seq2seq", "image-text-to-text",
                                                 "speech-to-text"});
}

std::vector<Axis> make_axis_table() {
  using enum AxisType;
  // clang-format off
  return {
      {.name = "mode", .type = choice, .choices = {"train", "infer"}, .fallback = "train",
       .value_name = "train|infer", .help = "default {default}", .help_place = 130},
      {.name = "seq", .fallback = "1024, or the model's limit", .resolve = default_context,
       .applies = has_tokens, .help = "context length (default {default})", .help_place = 2},
      {.name = "image-size", .fallback = "the config's", .resolve = default_image_size,
       .is_models_own = true, .applies = has_images,
       .help = "pixels on each side of an image (default {default})", .help_place = 2},
      {.name = "audio-seconds", .type = amount, .fallback = "30, or the model's limit",
       .resolve = default_audio_seconds, .applies = has_audio, .value_name = "SECONDS",
       .help = "the length of a clip (default {default})", .help_place = 2},
      {.name = "method", .type = choice, .choices = {"full", "lora", "qlora", "gptq-lora"},
       .fallback = "full", .value_name = "NAME", .help = "{choices} (default {default})",
       .help_place = 3},
      {.name = "lora-rank", .fallback = "8", .applies = has_adapters, .help = "default {default}",
       .help_place = 4},
      {.name = "lora-dropout", .type = probability, .fallback = "0", .applies = trains_adapters,
       .value_name = "P", .help = "dropout on the adapters' inputs (default {default})"},
      {.name = "precision", .type = choice,
       .choices = {"fp32", "tf32", "bf16", "fp16", "bf16-mixed", "fp16-mixed", "bf16-autocast",
                   "fp16-autocast", "fp8"},
       .fallback = "bf16 on a GPU that has it, else fp32", .resolve = default_precision,
       .value_name = "NAME", .help = "{choices} (default {default})", .help_place = 5},
      {.name = "checkpointing", .type = on_off, .choices = {"off", "on", "selective", "every2"},
       .numbered = "every", .fallback = "off", .value_name = "NAME",
       .help = "recompute activations: off, on, selective, every2, every4, ... (default {default})",
       .help_place = 8},
      {.name = "compile", .type = on_off, .choices = {"off", "on", "blocks"}, .fallback = "off",
       .value_name = "NAME", .help = "torch.compile: {choices} (default {default})", .help_place = 9},
      {.name = "optimizer", .type = choice,
       .choices = {"adamw", "adamw-8bit", "adafactor", "sgd", "adamw-foreach", "muon"},
       .fallback = "adamw", .value_name = "NAME", .help = "{choices} (default {default})",
       .help_place = 11},
      {.name = "clip", .type = limit, .fallback = "off", .applies = trains, .value_name = "NORM|off",
       .help = "the limit of the gradients' norm (default {default})"},
      {.name = "loss", .type = choice, .choices = {"default", "chunked"}, .fallback = "default",
       .applies = trains, .value_name = "NAME",
       .help = "chunked never holds all the logits at once (default {default})"},
      {.name = "offload", .type = choice, .choices = {"off", "optimizer", "all"}, .fallback = "off",
       .applies = trains, .value_name = "NAME",
       .help = "what lies in the host's memory: {choices} (default {default})"},
      {.name = "allocator", .type = choice, .choices = {"default", "expandable"},
       .fallback = "as the environment has it", .resolve = default_allocator,
       .absent_means = "default", .applies = on_gpu, .value_name = "NAME",
       .help = "PyTorch's allocator on a GPU: {choices} ({default})"},
      {.name = "attention", .type = kernel,
       .choices = {"sdpa", "eager", "flex_attention", "flash_attention_2", "flash_attention_3",
                   "flash_attention_4"},
       .fallback = "the model's own", .resolve = default_attention, .absent_means = "sdpa",
       .value_name = "NAME", .help = "sdpa, eager, flash_attention_2, ... (default {default})",
       .help_place = 12},
      {.name = "accumulate", .fallback = "1", .in_inference = "1",
       .help = "micro-batches a step (default {default})", .help_place = 10},
      {.name = "new-tokens", .least = 0, .fallback = "32", .applies = generates,
       .help = "tokens to generate in infer mode; 0 for a forward pass alone (default {default})",
       .help_place = 140},
      {.name = "runtime", .type = choice, .choices = {"torch", "onnxruntime", "openvino"},
       .fallback = "torch", .applies = infers, .is_searched = true, .value_name = "NAME",
       .help = "what runs the model in infer mode: {choices} (default {default})",
       .help_place = 141},
      {.name = "devices", .fallback = "1",
       .help = "number of devices; on a CPU, ranks (default {default})", .help_place = 6},
      // A layout is chosen to suit the axes above it, so new axes go above.
      {.name = "parallel", .type = layout, .fallback = "auto", .absent_means = "none",
       .is_searched = true, .value_name = "LAYOUT",
       .help = "none, ddp, fsdp, zero1 to zero3, hsdp8, tp2, pp2, cp2, ep2, fsdp+tp2, ... "
               "(default {default})",
       .help_place = 7},
      {.name = "batch", .choices = {"auto"}, .fallback = "auto", .is_searched = true,
       .value_name = "N|auto", .help = "batch of each data-parallel replica (default {default})",
       .help_place = 1},
  };
  // clang-format on
}

std::string read_choice(const Axis& axis, const std::string& word) {
  // What YAML and PyTorch call the same things.
  static const Properties synonyms{{"true", "on"},       {"false", "off"},      {"yes", "on"},
                                   {"no", "off"},        {"float32", "fp32"},   {"float16", "fp16"},
                                   {"bfloat16", "bf16"}, {"inference", "infer"}};
  std::string meant = synonyms.get(word);
  if (std::ranges::count(axis.choices, meant) > 0) return meant;
  if (!axis.numbered.empty() && word.starts_with(axis.numbered)) {
    const std::string_view digits = std::string_view(word).substr(axis.numbered.size());
    const auto count = parse_integer(digits.substr(digits.starts_with('-') ? 1 : 0));
    if (count == 1) return "on";
    if (count > 1) return fmt::format("{}{}", axis.numbered, *count);
  }
  return choose("--" + axis.name, replace_all(word, "_", "-"), axis.choices);
}

/// Kernels can also come from the hub or a plug-in, so only a near miss of a known one is refused.
std::string read_kernel(const Axis& axis, std::string_view value) {
  const std::string name = replace_all(lowercase(value), "-", "_");
  return closest(name, axis.choices) ? choose("--" + axis.name, name, axis.choices)
                                     : std::string(value);
}

std::string read_whole_number(const Axis& axis, const std::string& word) {
  if (std::ranges::count(axis.choices, word) > 0) return word;
  if (word.size() == 3 && word.starts_with('0')) {
    throw InputError(fmt::format("--{} has the value \"{}\"", axis.name, word),
                     "commas part the values of a list, so write 1024 and not 1,024");
  }
  return std::to_string(read_count("--" + axis.name, word, axis.least));
}

std::string read_limit(const Axis& axis, const std::string& word) {
  if (is_among(word, {"off", "false", "no"})) return "off";
  return fmt::format("{}", read_positive("--" + axis.name, word));
}

std::string read_probability(const Axis& axis, const std::string& word) {
  const std::optional<double> value = parse_number(word);
  if (value >= 0 && value < 1) return fmt::format("{}", std::abs(*value));
  throw InputError(fmt::format("--{} has the value \"{}\"", axis.name, word),
                   "give a probability from 0 to below 1, such as 0.05");
}

Json value_for_worker(const Axis& axis, const std::string& value) {
  if (axis.type == AxisType::count) return parse_integer(value);
  if (axis.type == AxisType::amount || axis.type == AxisType::limit ||
      axis.type == AxisType::probability)
    return parse_number(value);
  if (axis.type == AxisType::on_off && is_among(value, {"off", "on"})) return value == "on";
  return value;
}

}  // namespace

std::string Axis::read(std::string_view value) const {
  const std::string word = lowercase(trim(value));
  switch (type) {
    case AxisType::count:
      return read_whole_number(*this, word);
    case AxisType::amount:
      return fmt::format("{}", read_positive("--" + name, word));
    case AxisType::limit:
      return read_limit(*this, word);
    case AxisType::probability:
      return read_probability(*this, word);
    case AxisType::kernel:
      return read_kernel(*this, trim(value));
    case AxisType::layout:
      return word == "auto" ? word : parse_layout(word).name();
    case AxisType::choice:
    case AxisType::on_off:
      break;
  }
  return read_choice(*this, word);
}

std::string Axis::default_in(const AxisContext& context) const {
  return resolve != nullptr ? resolve(context) : fallback;
}

std::string Axis::value_if_absent(const AxisContext& context) const {
  return absent_means.empty() ? default_in(context) : absent_means;
}

std::string Axis::describe() const {
  std::string listed = join(choices, ", ");
  if (choices.size() > 1) listed.replace(listed.rfind(", "), 2, " or ");
  return replace_all(replace_all(help, "{choices}", listed), "{default}", fallback);
}

const std::vector<Axis>& axis_table() {
  static const std::vector<Axis> table = make_axis_table();
  return table;
}

std::vector<Axis> axes_as_listed() {
  std::vector<Axis> listed = axis_table();
  std::ranges::stable_sort(listed, {}, &Axis::help_place);
  return listed;
}

std::vector<std::string> axis_names() {
  std::vector<std::string> names;
  for (const Axis& axis : axis_table()) names.push_back(axis.name);
  return names;
}

const Axis* find_axis(std::string_view name) {
  const auto found = std::ranges::find(axis_table(), name, &Axis::name);
  return found == axis_table().end() ? nullptr : &*found;
}

bool is_searched_axis(std::string_view name, bool has_global_batch) {
  const Axis* axis = find_axis(name);
  return axis != nullptr && (axis->is_searched || (has_global_batch && name == "accumulate"));
}

Properties without_implied_axes(Properties parameters) {
  const ModelFacts any_model;
  for (const Axis& axis : axis_table()) {
    const std::string implied = axis.value_if_absent({any_model, parameters});
    if (parameters.get(axis.name) == implied) parameters.erase(axis.name);
  }
  return parameters;
}

Properties chosen_parameters(const Trial& trial) {
  Properties parameters = without_implied_axes(trial.parameters);
  for (const std::string& axis : trial.implied) parameters.erase(axis);
  return parameters;
}

Json axes_for_worker(const Properties& parameters) {
  Json fields = Json::object();
  for (const Axis& axis : axis_table()) {
    const std::optional<std::string> value = parameters.find(axis.name);
    fields[replace_all(axis.name, "-", "_")] = value ? value_for_worker(axis, *value) : Json();
    if (value && axis.type == AxisType::layout) {
      fields["layout"] = parse_layout(*value).on(count_of(parameters, "devices"));
    }
  }
  return fields;
}

}  // namespace trainmark
