#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/failure.h"
#include "core/run.h"

namespace trainmark {

/// One trial with its attempts reduced: a row of a table, an entry of the result document.
struct TrialResult {
  Trial trial;
  Outcome outcome = Outcome::planned;
  Notice reason;
  bool best = false;
  std::optional<double> diff_percent;
  Metrics metrics;  ///< The first is the one compared.
  std::vector<Attempt> attempts;
  Notices warnings;
  std::vector<Advice> advice;  ///< The largest gain first.
  std::string hardware;
  /// In a merged result that has this trial more than once, the run that this one is from.
  std::string run;
};

/// What every report is made from. It holds no secret.
struct Result {
  RunInfo run;
  Suite suite;
  std::vector<TrialResult> trials;  ///< In plan order.
  std::vector<Finding> findings;    ///< In order of origin.
  size_t matches = 0;  ///< Attempts in which rivals took turns, and which belong to no trial.
};

/// Reduces attempts to trials and marks the best. Trials without an attempt are `planned`.
[[nodiscard]] Result summarise(Run run);

/// The outcome, with its cause if it has one: "failed: exit status 3".
[[nodiscard]] std::string ending_of(const TrialResult& trial);

/// 0 or 1, by the table of exit statuses in docs/commands.md.
[[nodiscard]] int exit_status(const Result& result);

/// The attempts behind a trial's values: the `ok` ones, without those that were cut short unless
/// there is no other.
[[nodiscard]] std::vector<const Attempt*> counted_attempts(const TrialResult& trial);

/// Whether a batch search ran this trial, and what that search concluded, if it has ended.
[[nodiscard]] bool is_searched(const Result& result, const TrialResult& trial);
[[nodiscard]] const Finding* finding_of(const Result& result, const TrialResult& trial);

/// Whether a batch search ran this trial, has ended, and did not choose it.
[[nodiscard]] bool was_passed_over(const Result& result, const TrialResult& trial);

/// By its name, its number from 1, or a part of its name that no other has. Throws InputError.
[[nodiscard]] TrialResult find_trial(const Result& result, const std::string& reference);

}  // namespace trainmark
