#pragma once

#include <memory>

#include "plan/planner.h"

namespace trainmark {

/// The planner of `compare --refs`: the suite's two commits take turns until it is known whether
/// they differ, or cannot be. The suite must outlive it.
[[nodiscard]] std::unique_ptr<Planner> make_duel(const Suite& suite);

}  // namespace trainmark
