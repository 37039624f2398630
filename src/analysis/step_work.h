#pragma once

#include <map>
#include <string>

#include "analysis/grouping.h"

namespace trainmark {

/// What the variations of a sweep do to the work in one step.
///
/// Only the command line can tell. A flag such as `--batch_size 16`, `--gradient_accumulation_steps
/// 4` or `--max_seq_length 512` multiplies the work, and so does Hydra's `data.batch_size=16`.
class StepWork {
 public:
  explicit StepWork(const Trials& rivals);

  /// The flags whose values differ among the rivals. Empty if none does.
  [[nodiscard]] const std::vector<std::string>& flags() const { return flags_; }
  [[nodiscard]] bool differs() const { return !flags_.empty(); }
  /// False if a rival leaves one of those flags to the script's default, or if one may only split
  /// a step, as a micro-batch does beside a batch.
  [[nodiscard]] bool is_known() const { return is_known_; }
  /// The product of the trial's values of those flags.
  [[nodiscard]] double of(const TrialResult& trial) const;

 private:
  std::vector<std::string> flags_;
  std::map<const TrialResult*, double> work_;
  bool is_known_ = true;
};

/// Whether the rivals differ in a flag such as `--logging_steps 50`.
[[nodiscard]] bool logging_differs(const Trials& rivals);

}  // namespace trainmark
