#pragma once

#include "analysis/compare/comparison.h"
#include "analysis/grouping.h"

namespace trainmark {

/// Whether the result is of one run of commits, and its findings fit its suite. That does not hold
/// for merged runs, nor need it for a document that was edited.
[[nodiscard]] bool is_one_run_of_commits(const Result& result);

/// The answer of `compare --refs`. The first metric is judged by its ratios in turns, and the
/// others as between any two runs.
[[nodiscard]] Comparison compare_commits(const Result& result);

/// A commit that `bisect` has shown to be slower than the last before it that runs.
struct Culprit {
  const Trial* commit = nullptr;
  const Trial* parent = nullptr;
  /// The commits between the two. They did not run, so any of them may be to blame instead.
  std::vector<const Trial*> untested;
  Difference difference;
};

/// The answer of `bisect`. It points into the result.
struct Blame {
  std::vector<Culprit> culprits;
  /// How the bad commit stands to the last culprit, or else to the good one. Empty if it is itself
  /// the last culprit, or the run has not ended.
  std::optional<Difference> rest;
  std::string remedy;  ///< For a `rest` that is inconclusive.
  Trials skipped;
  size_t attempts = 0;  ///< A match counts as two.
  bool has_answer = false;
};

[[nodiscard]] Blame blame_of(const Result& result);

}  // namespace trainmark
