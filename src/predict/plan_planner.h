#pragma once

#include "plan/planner.h"

namespace trainmark {

/// The planner of `plan`, whose suite has a trial for each GPU, count, layout and checkpointing.
///
/// It records few steps and prices them many times (plan_options.h). Then it asks for the verdict
/// of `fit` on each plan that it would show. A plan that does not fit gives way to the next best,
/// until all that are left do. Those it stores in order, each with its place as the setting `rank`.
[[nodiscard]] std::unique_ptr<Planner> make_plan_planner(const Suite& suite);

}  // namespace trainmark
