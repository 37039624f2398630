#pragma once

#include "analysis/grouping.h"

namespace trainmark {

// Runtimes that took turns with each other form a heat. Each one's own figures are from another
// moment, so within a heat the turns decide what is faster, and by how much.

/// The trial's speed against the first of its heat; null if it was in none.
[[nodiscard]] const Contrast* contrast_in_heat(const Result& result, const TrialResult& trial);

[[nodiscard]] bool share_a_heat(const Result& result, const TrialResult& one,
                                const TrialResult& other);

/// Each keeps the order of `trials`.
[[nodiscard]] std::vector<Trials> heats_among(const Result& result, const Trials& trials);

/// Reorders the trials of each heat among themselves by their speed in turns. Other trials stay
/// where they are.
void order_by_turns(const Result& result, Trials& ranked);

/// Gives every trial of a heat its `relative_speed`.
void set_relative_speeds(Result& result);

}  // namespace trainmark
