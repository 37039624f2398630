#pragma once

#include <memory>

#include "plan/planner.h"

namespace trainmark {

/// The planner of `fit`. It runs nothing: it has each trial traced, once for all batches, and
/// some batches emulated, and records the verdict. For `plan` and `fit --cmd` it returns their own
/// planners. The suite must outlive it.
[[nodiscard]] std::unique_ptr<Planner> make_fit_planner(const Suite& suite, const Job& job);

}  // namespace trainmark
