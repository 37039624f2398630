#include "plan/task.h"

#include <algorithm>

namespace trainmark {

Proposal proposal_to(Action action, Trial trial) {
  return {.attempt = Attempt{.trial = std::move(trial), .action = action}};
}

Proposal proposal_to_record(Trial trial, Outcome outcome, Notice reason) {
  trial.name = shown_name(trial);
  return {.attempt = Attempt{.trial = std::move(trial),
                             .action = Action::record,
                             .outcome = outcome,
                             .reason = std::move(reason)}};
}

size_t repeats_of(const Suite& suite, const Trial& trial) {
  return std::max<int64_t>(1,
                           suite.workloads[trial.workload].repeat.value_or(suite.settings.repeat));
}

}  // namespace trainmark
