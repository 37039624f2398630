#include "analysis/plans.h"

#include <algorithm>

namespace trainmark {
namespace {

int64_t place_of(const TrialResult& plan) {
  return plan.attempts.empty() ? INT64_MAX : count_of(plan.attempts[0].settings, "rank", INT64_MAX);
}

}  // namespace

void order_plans(Result& result) {
  const auto is_untried = [](const TrialResult& each) { return each.attempts.empty(); };
  // A dry run lists every candidate.
  if (result.run.id.empty() && std::ranges::all_of(result.trials, is_untried)) return;
  std::erase_if(result.trials, is_untried);
  std::ranges::stable_sort(result.trials, {}, place_of);
  for (TrialResult& plan : result.trials) {
    plan.best =
        place_of(plan) == 1 && plan.outcome == Outcome::ok && !misses_deadline(result, plan);
  }
}

Trials fitting_plans(const Result& result) {
  Trials plans = all_trials(result);
  std::erase_if(plans,
                [](const TrialResult* each) { return !value_of(each->metrics, "train_seconds"); });
  return plans;
}

bool misses_deadline(const Result& result, const TrialResult& plan) {
  const auto deadline = result.suite.settings.goal.value_or(Goal()).deadline;
  return deadline && value_of(plan.metrics, "train_seconds") > deadline->count();
}

bool cannot_be_told_apart(const TrialResult& one, const TrialResult& other) {
  const Metric& a = one.metrics.at(0);
  const Metric& b = other.metrics.at(0);
  return a.name == b.name && a.low <= b.high && b.low <= a.high;
}

}  // namespace trainmark
