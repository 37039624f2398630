#include "training/newer_axes.h"

#include <algorithm>

#include "base/text.h"
#include "training/axes.h"

namespace trainmark {
namespace {

/// The list is history, and never changes.
bool is_newer(const Axis& axis) {
  return !is_among(axis.name, {"mode", "seq", "method", "lora-rank", "precision", "checkpointing",
                               "compile", "optimizer", "attention", "accumulate", "new-tokens",
                               "devices", "parallel", "batch"});
}

}  // namespace

bool needs_newer_axes(const Trial& trial) {
  if (!trial.is_model()) return false;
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
    const std::string implied =
        axis.absent_means.empty() ? axis.default_in(context) : axis.absent_means;
    if (!implied.empty()) trial.parameters.set(axis.name, implied);
  }
}

}  // namespace trainmark
