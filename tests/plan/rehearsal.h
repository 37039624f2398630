#pragma once

// Drives a planner as an agent would, against a function in place of a machine.

#include <cstdlib>
#include <functional>
#include <stdexcept>

#include "plan/commits/bisection.h"
#include "plan/commits/duel.h"
#include "plan/jobs.h"
#include "plan/schedule.h"

namespace trainmark {

/// Fills in the attempt that a planner has proposed. Its outcome is `ok` unless this changes it.
using Machine = std::function<void(Attempt&, const Proposal&)>;

struct Rehearsal {
  std::vector<Attempt> attempts;
  std::vector<Finding> findings;
};

/// A number from the environment. The benchmarks set FIRST_SEED and HISTORIES, to judge on seeds
/// that no test has seen.
inline unsigned from_variable(const char* name, unsigned fallback) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoul(text) : fallback;
}

inline std::unique_ptr<Planner> planner_of(const Suite& suite) {
  if (suite.commits() == nullptr)
    return make_schedule(suite, make_jobs(suite, Grain::whole).front());
  return suite.traits().seeks_culprits ? make_bisection(suite) : make_duel(suite);
}

/// `earlier` attempts are replayed first, as on resuming.
inline Rehearsal rehearse(const Suite& suite, const Machine& machine,
                          std::vector<Attempt> earlier = {}) {
  const auto planner = planner_of(suite);
  for (const Attempt& attempt : earlier) planner->observe(attempt);
  Rehearsal rehearsal{.attempts = std::move(earlier)};
  while (const auto proposal = planner->propose()) {
    if (rehearsal.attempts.size() > 200 * suite.trials.size()) throw std::logic_error("no end");
    Attempt attempt = proposal->attempt;
    if (attempt.action != Action::record) {
      attempt.outcome = Outcome::ok;
      attempt.seconds = Seconds(1);
      machine(attempt, *proposal);
    }
    planner->observe(attempt);
    rehearsal.attempts.push_back(std::move(attempt));
  }
  rehearsal.findings = planner->findings();
  return rehearsal;
}

/// "a b:skipped a": the names in the order run, with any outcome but `ok`.
inline std::string story_of(const std::vector<Attempt>& attempts) {
  std::string story;
  for (const Attempt& attempt : attempts) {
    story += story.empty() ? "" : " ";
    story += attempt.action == Action::predict ? "predict" : attempt.trial.name;
    if (attempt.outcome != Outcome::ok) story += ":" + std::string(name_of(attempt.outcome));
  }
  return story;
}

}  // namespace trainmark
