#include "plan/search/budget.h"

#include <algorithm>
#include <limits>

namespace trainmark {
namespace {

constexpr double kScoutingPart = 0.8;

bool is_search(const Trial& trial) {
  return trial.verdict == Outcome::planned && searches_batch(trial);
}

}  // namespace

Budget::Budget(const Suite& suite, const Job& job)
    : total_(std::numeric_limits<double>::infinity()) {
  for (const size_t trial : job.trials) waiting_ += is_search(suite.trials[trial]) ? 1 : 0;
  if (!suite.settings.budget || waiting_ == 0) return;
  const auto in_suite = std::count_if(suite.trials.begin(), suite.trials.end(), is_search);
  total_ = *suite.settings.budget * static_cast<double>(waiting_) / static_cast<double>(in_suite);
}

Seconds Budget::share() const {
  return (kScoutingPart * total_ - spent_) / static_cast<double>(std::max<size_t>(1, waiting_));
}

}  // namespace trainmark
