#include "agent/replay.h"

#include "core/users_metric.h"
#include "plan/commits/bisection.h"
#include "plan/commits/duel.h"
#include "plan/schedule.h"
#include "predict/fit_planner.h"

namespace trainmark {
namespace {

std::unique_ptr<Planner> planner_for(const Suite& suite, const Job& job) {
  if (suite.commits() != nullptr) {
    return suite.traits().seeks_culprits ? make_bisection(suite) : make_duel(suite);
  }
  return suite.traits().predicts ? make_fit_planner(suite, job) : make_schedule(suite, job);
}

}  // namespace

std::unique_ptr<Planner> replay(const Suite& suite, const Job& job, const JobFolder& folder) {
  std::unique_ptr<Planner> planner = planner_for(suite, job);
  for (Attempt& attempt : folder.finished_attempts()) {
    renew_guessed_directions(suite, attempt.trial, attempt.metrics);
    if (attempt.outcome != Outcome::cancelled) planner->observe(attempt);
  }
  return planner;
}

}  // namespace trainmark
