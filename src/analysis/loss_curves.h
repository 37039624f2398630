#pragma once

#include "analysis/grouping.h"

namespace trainmark {

// Whether a variation still learns what the base does.
//
// Two curves are held against each other over the same samples, so step 10 of a batch of 16 meets
// steps 73 to 80 of a batch of 2. They are cut into stretches, and a variation learns differently
// from the first stretch in which its mean loss is further from the base's than the jitter between
// steps explains, plus the tolerance or the spread of the base's repeats, whichever is larger.

/// The loss curves of a cell on one axis, which `samples` holds in each point.
struct LossCurves {
  struct Entry {
    const TrialResult* trial = nullptr;
    std::vector<LossCurve> attempts;
  };

  std::vector<Entry> entries;  ///< The base first. Trials without a curve are left out.
  /// Otherwise the axis is the step, times the work that the command line gives a step.
  bool counts_samples = false;
  bool scales_steps = false;
  /// The variations change the samples that a line of the log covers by an unknown factor, so the
  /// curves cannot be compared.
  bool is_unaligned = false;
};

/// The base is that of --base-variation, or else the first. A search has only its choice.
[[nodiscard]] LossCurves loss_curves_of(const Result& result, const Trials& cell);

/// Warns of each variation or commit whose loss leaves the base's.
void compare_learning(Result& result);

}  // namespace trainmark
