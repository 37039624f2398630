#include "training/newer_axes.h"

#include <algorithm>

#include "base/text.h"
#include "training/axes.h"

namespace trainmark {
namespace {

// These lists say what format 1 knew, so a new axis or value never goes into them.

bool is_newer(const Axis& axis) {
  return !is_among(axis.name, {"mode", "seq", "method", "lora-rank", "precision", "checkpointing",
                               "compile", "optimizer", "attention", "accumulate", "new-tokens",
                               "devices", "parallel", "batch"});
}

bool has_newer_value(const Properties& parameters) {
  const auto is_new = [&](const char* axis, std::initializer_list<std::string_view> known) {
    return parameters.has(axis) && !is_among(parameters.get(axis), known);
  };
  const auto is_new_part = [](const std::string& part) {
    return !is_among(part, {"", "auto", "none", "ddp", "fsdp"}) && !part.starts_with("tp") &&
           !part.starts_with("zero");
  };
  return is_new("precision", {"fp32", "tf32", "bf16", "fp16", "bf16-mixed", "fp16-mixed"}) ||
         is_new("optimizer", {"adamw", "adamw-8bit", "adafactor", "sgd"}) ||
         is_new("checkpointing", {"off", "on"}) || is_new("compile", {"off", "on"}) ||
         std::ranges::any_of(split(parameters.get("parallel"), '+'), is_new_part);
}

}  // namespace

bool needs_newer_axes(const Trial& trial) {
  if (!trial.is_model()) return false;
  if (has_newer_value(trial.parameters)) return true;
  const Properties chosen = chosen_parameters(trial);
  if (chosen.has("set")) return true;
  return std::ranges::any_of(
      axis_table(), [&](const Axis& axis) { return is_newer(axis) && chosen.has(axis.name); });
}

void add_newer_axes(Trial& trial, const Properties& wanted) {
  if (!trial.is_model()) return;
  const ModelFacts any_model;
  for (const Axis& axis : axis_table()) {
    if (!is_newer(axis) || !wanted.has(axis.name) || trial.parameters.has(axis.name)) continue;
    const AxisContext context{any_model, trial.parameters};
    if (axis.applies != nullptr && !axis.applies(context)) continue;
    const std::string implied = axis.value_if_absent(context);
    if (!implied.empty()) trial.parameters.set(axis.name, implied);
  }
}

}  // namespace trainmark
