#pragma once

#include <vector>

#include "core/suite.h"

namespace trainmark {

/// How finely a suite is cut. Commits, and trials that are linked by `needs`, stay together.
enum class Grain {
  whole,  ///< One job, so that all repeats interleave and the worker imports once.
  /// A job for each cell that is searched, and for each repeat of any other trial. All first
  /// repeats come before any second, so that they interleave too.
  fine,
};

[[nodiscard]] std::vector<Job> make_jobs(const Suite& suite, Grain grain);

/// A first guess at the job's number of attempts, before its planner has been asked.
[[nodiscard]] size_t expected_attempts(const Suite& suite, const Job& job);

/// Sorts the jobs in the order in which they are to start, and numbers them.
void put_in_order(std::vector<Job>& jobs);

}  // namespace trainmark
