#include "analysis/runtimes.h"

#include <algorithm>

#include "base/text.h"
#include "core/metric_table.h"

namespace trainmark {
namespace {

/// Equal for the trials that `RuntimeRace::heats` put into one heat.
std::string heat_of(const Result& result, const TrialResult& trial) {
  const std::string batch = is_searched(result, trial) ? "" : trial.trial.parameters.get("batch");
  const std::vector<Workload>& workloads = result.suite.workloads;
  const size_t own = trial.trial.workload;
  const std::string variables = own < workloads.size() ? workloads[own].variables.key() : "";
  return join({trial.trial.cell, trial.run, trial.hardware, batch, variables}, "\n");
}

}  // namespace

const Contrast* contrast_in_heat(const Result& result, const TrialResult& trial) {
  const Finding* finding = finding_of(result, trial);
  if (finding == nullptr || !finding->runtime || trial.outcome != Outcome::ok) return nullptr;
  return was_passed_over(result, trial) ? nullptr : &*finding->runtime;
}

bool share_a_heat(const Result& result, const TrialResult& one, const TrialResult& other) {
  return contrast_in_heat(result, one) != nullptr && contrast_in_heat(result, other) != nullptr &&
         heat_of(result, one) == heat_of(result, other);
}

std::vector<Trials> heats_among(const Result& result, const Trials& trials) {
  Trials entrants;
  std::ranges::copy_if(trials, std::back_inserter(entrants), [&](const TrialResult* trial) {
    return contrast_in_heat(result, *trial) != nullptr;
  });
  return group_by(entrants, [&](const TrialResult& trial) { return heat_of(result, trial); });
}

void order_by_turns(const Result& result, Trials& ranked) {
  for (Trials& heat : heats_among(result, ranked)) {
    std::ranges::stable_sort(heat, std::greater(), [&](const TrialResult* trial) {
      return contrast_in_heat(result, *trial)->change_percent;
    });
    size_t next = 0;
    for (const TrialResult*& place : ranked) {
      if (std::ranges::count(heat, place) > 0) place = heat[next++];
    }
  }
}

void set_relative_speeds(Result& result) {
  for (TrialResult& trial : result.trials) {
    const Contrast* contrast = contrast_in_heat(result, trial);
    if (contrast == nullptr) continue;
    Metric speed = standard_metric("relative_speed", 1 + contrast->change_percent / 100);
    speed.n = contrast->rounds;
    if (contrast->low && contrast->high) {
      speed.low = 1 + *contrast->low / 100;
      speed.high = 1 + *contrast->high / 100;
    }
    std::erase_if(trial.metrics, [&](const Metric& metric) { return metric.name == speed.name; });
    trial.metrics.push_back(std::move(speed));
  }
}

}  // namespace trainmark
