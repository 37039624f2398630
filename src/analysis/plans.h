#pragma once

#include "analysis/grouping.h"

namespace trainmark {

/// For a result of `plan`: drops the candidates that are no part of the answer, and puts the rest
/// in the planner's order. The first is `best` if it fits and is in time.
void order_plans(Result& result);

/// Those that fit, the best first.
[[nodiscard]] Trials fitting_plans(const Result& result);

[[nodiscard]] bool misses_deadline(const Result& result, const TrialResult& plan);

/// Whether the ranges of what they are ranked by overlap.
[[nodiscard]] bool cannot_be_told_apart(const TrialResult& one, const TrialResult& other);

}  // namespace trainmark
