#pragma once

#include "core/attempt.h"
#include "core/suite.h"

namespace trainmark {

/// The trial was passed over, which is a warning while some other trial has an answer.
[[nodiscard]] bool was_not_run(Outcome outcome);

/// Whether this outcome of the trial, or of one of its attempts, is a failure: what makes the exit
/// status 1, fails a JUnit case, and stops a run under --stop-on-error. Running out of memory is
/// none where the question was what fits.
[[nodiscard]] bool is_failure(const Suite& suite, const Trial& trial, Outcome outcome);

/// Whether --retry-failed runs the attempt again: a failure that need not recur, a lack of memory
/// that is only a guess, or a trial that was skipped because of another.
[[nodiscard]] bool is_worth_retrying(const Suite& suite, const Attempt& attempt);

}  // namespace trainmark
