#include "agent/replay.h"

#include "core/users_metric.h"
#include "plan/schedule.h"
#include "predict/fit_planner.h"

namespace trainmark {

std::unique_ptr<Planner> replay(const Suite& suite, const Job& job, const JobFolder& folder) {
  std::unique_ptr<Planner> planner =
      suite.traits().predicts ? make_fit_planner(suite, job) : make_schedule(suite, job);
  for (Attempt& attempt : folder.finished_attempts()) {
    renew_guessed_directions(suite, attempt.trial, attempt.metrics);
    if (attempt.outcome != Outcome::cancelled) planner->observe(attempt);
  }
  return planner;
}

}  // namespace trainmark
