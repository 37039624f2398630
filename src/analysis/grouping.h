#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/result.h"

namespace trainmark {

/// Some trials of one result.
using Trials = std::vector<const TrialResult*>;

[[nodiscard]] Trials all_trials(const Result& result);

/// Those with equal keys together, in order of first appearance.
[[nodiscard]] std::vector<Trials> group_by(
    const Trials& trials, const std::function<std::string(const TrialResult&)>& key);

/// Whether it trained a model along the axes of `model`, here or before it was imported.
[[nodiscard]] inline bool is_model_trial(const TrialResult& trial) {
  return trial.trial.is_model();
}

/// An axis is a parameter, or "hardware", or "run". Nothing where the trial does not have it.
[[nodiscard]] std::optional<std::string> axis_value(const TrialResult& trial,
                                                    const std::string& axis);

/// The axes of some trials, each in order of first appearance.
struct Axes {
  Properties constant;
  std::vector<std::string> varying;
};

[[nodiscard]] Axes axes_of(const Trials& trials);

/// The parameters without those that a search chooses: equal for the trials of one cell.
[[nodiscard]] std::string cell_of(Properties parameters);

/// A trial's parameters without the axes that are at their default, which is what an older
/// document means by lacking them.
[[nodiscard]] Properties essential_parameters(const Trial& trial);

}  // namespace trainmark
