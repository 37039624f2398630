#pragma once

#include <string>
#include <vector>

#include "analysis/result.h"

namespace trainmark {

/// Its name where parameters do not identify it, as in a benchmarks.yml; otherwise empty.
[[nodiscard]] std::string identifying_name(const Result& result, const Trial& trial);

/// The parameters without those that a batch search sets.
[[nodiscard]] Properties without_batch(const Result& result, Properties parameters);

/// Whether a batch search ran the trial. In a document without a suite the command line tells.
[[nodiscard]] bool came_from_search(const Result& result, const TrialResult& trial);

/// Whether it is the choice of the search that ran it.
[[nodiscard]] bool was_chosen(const Result& result, const TrialResult& trial);

/// A trial of one result with its counterpart in another. One side is null where there is none.
struct Match {
  const TrialResult* base = nullptr;
  const TrialResult* next = nullptr;
  /// They are what two searches chose, and differ in batch or layout.
  bool winners = false;
  /// A search ran one of them and did not choose it, so --repeat would not measure it again.
  bool passed_over = false;
};

/// Pairs the trials of two results, in the order of `next`, and then lists what was removed.
///
/// Trials with equal parameters match. Two searches need not try the same sizes, so their choices
/// match too: if the base tried 4, 8 and 16 and chose 16, and the new run tried 4 and 8 and chose
/// 8, the pairs are 4 with 4, 8 with 8, and 16 with 8. The best layouts of a cell match in the same
/// way. A size that only one search tried on its way is in no match.
[[nodiscard]] std::vector<Match> match_trials(const Result& base, const Result& next);

}  // namespace trainmark
