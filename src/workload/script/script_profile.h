#pragma once

#include <span>

#include "workload/script/observed_step.h"

namespace trainmark {

/// The rank that the others wait for.
struct Straggler {
  int64_t rank = 0;
  double excess = 0;  ///< Seconds of each step that it works longer than the others.
  std::string where;  ///< The part with most of them.
};

/// The mean of a script's measured steps. Counts are of all ranks together. Unknown is empty.
struct ScriptProfile {
  /// Of the rank with the most work of its own, since the others' only show it as waiting.
  StepParts parts;
  bool has_loader = false;
  bool forward_is_gap = false;
  std::optional<double> samples;
  std::optional<double> tokens;
  std::optional<double> real_tokens;
  std::optional<double> flops;
  std::optional<double> loss;  ///< Of the last step.
  std::optional<double> growth;
  std::optional<Straggler> straggler;
};

/// The mean of the ranks, which keep in step.
[[nodiscard]] double seconds_of(const JointStep& joint);

/// `steps` must not be empty. Those longer than `longest` are left out.
[[nodiscard]] ScriptProfile profile_of(std::span<const JointStep> steps, const ScriptFacts& facts,
                                       std::optional<double> longest = std::nullopt);

}  // namespace trainmark
