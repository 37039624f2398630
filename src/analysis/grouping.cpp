#include "analysis/grouping.h"

#include <unordered_map>

#include "training/axes.h"

namespace trainmark {

Trials all_trials(const Result& result) {
  Trials trials;
  trials.reserve(result.trials.size());
  for (const TrialResult& trial : result.trials) trials.push_back(&trial);
  return trials;
}

std::vector<Trials> group_by(const Trials& trials,
                             const std::function<std::string(const TrialResult&)>& key) {
  if (trials.size() == 1) return {trials};
  std::vector<Trials> groups;
  std::unordered_map<std::string, size_t> places;
  for (const TrialResult* trial : trials) {
    const auto [place, is_new] = places.try_emplace(key(*trial), groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(trial);
  }
  return groups;
}

std::optional<std::string> axis_value(const TrialResult& trial, const std::string& axis) {
  if (auto value = trial.trial.parameters.find(axis)) return value;
  if (axis == "hardware" && !trial.hardware.empty()) return trial.hardware;
  if (axis == "run" && !trial.run.empty()) return trial.run;
  return std::nullopt;
}

Axes axes_of(const Trials& trials) {
  struct Seen {
    std::string name;
    std::string value;
    bool varies = false;
  };
  std::vector<Seen> seen;
  std::unordered_map<std::string, size_t> places;
  const auto see = [&](const std::string& name, const std::string& value) {
    const auto [place, is_new] = places.try_emplace(name, seen.size());
    if (is_new) seen.push_back({name, value});
    if (seen[place->second].value != value) seen[place->second].varies = true;
  };
  // An axis that applies to only some trials, as a rank does to LoRA, does not vary for that.
  for (const TrialResult* trial : trials) {
    for (const auto& [name, value] : trial->trial.parameters) see(name, value);
  }
  for (const TrialResult* trial : trials) {
    if (!trial->hardware.empty()) see("hardware", trial->hardware);
    if (!trial->run.empty()) see("run", trial->run);
  }
  Axes axes;
  for (Seen& axis : seen) {
    if (axis.varies) {
      axes.varying.push_back(axis.name);
    } else {
      axes.constant.set(axis.name, std::move(axis.value));
    }
  }
  return axes;
}

std::string cell_of(Properties parameters) {
  for (const Axis& axis : axis_table()) {
    if (axis.is_searched) parameters.erase(axis.name);
  }
  parameters.erase("variation");
  return parameters.key();
}

Properties essential_parameters(const Trial& trial) {
  return trial.is_model() ? chosen_parameters(trial) : trial.parameters;
}

}  // namespace trainmark
