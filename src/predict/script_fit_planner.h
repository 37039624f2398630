#pragma once

#include <memory>

#include "plan/planner.h"

namespace trainmark {

/// The planner of `fit --cmd`. A script has no trace, so each batch that it needs to know is run on
/// the emulator. The suite must outlive it.
[[nodiscard]] std::unique_ptr<Planner> make_script_fit_planner(const Suite& suite, const Job& job);

}  // namespace trainmark
