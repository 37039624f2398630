#pragma once

#include <memory>

#include "plan/planner.h"

namespace trainmark {

/// The planner of trials that are measured. The suite must outlive it.
///
/// It works in rounds, so that a slow spell of the machine hits all trials alike: with two repeats
/// of A and B the order is A B A B. A cell's batch searches are one task, which takes its turns
/// like any trial. Trials that `need` others start only when those have ended.
[[nodiscard]] std::unique_ptr<Planner> make_schedule(const Suite& suite, const Job& job);

}  // namespace trainmark
