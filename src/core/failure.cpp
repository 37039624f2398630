#include "core/failure.h"

namespace trainmark {

bool was_not_run(Outcome outcome) {
  return outcome == Outcome::skipped || outcome == Outcome::unsupported;
}

bool is_failure(const Suite& suite, const Trial& trial, Outcome outcome) {
  if (is_out_of_memory(outcome)) return !suite.traits().probes_memory && !suite.is_searched(trial);
  return outcome != Outcome::ok && outcome != Outcome::planned && !was_not_run(outcome);
}

bool is_worth_retrying(const Suite& suite, const Attempt& attempt) {
  const Outcome outcome = attempt.outcome;
  if (is_out_of_memory(outcome)) return outcome == Outcome::likely_out_of_memory;
  if (outcome == Outcome::skipped) return attempt.trial.verdict != Outcome::skipped;
  // A cancelled attempt is repeated by any resume.
  return outcome != Outcome::cancelled && is_failure(suite, attempt.trial, outcome);
}

}  // namespace trainmark
