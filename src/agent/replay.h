#pragma once

#include <memory>

#include "plan/planner.h"
#include "store/run_folder.h"

namespace trainmark {

/// The job's planner, told of every attempt that its folder holds, so that it goes on where the job
/// stopped. The suite must outlive it.
[[nodiscard]] std::unique_ptr<Planner> replay(const Suite& suite, const Job& job,
                                              const JobFolder& folder);

}  // namespace trainmark
