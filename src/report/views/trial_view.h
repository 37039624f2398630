#pragma once

#include <string>

#include "analysis/result.h"
#include "report/formats/table.h"

namespace trainmark {

/// What `show RUN` prints: the numbered trials, the environment, and any jobs in a `queue`.
[[nodiscard]] std::string render_run_details(const Result& result, const Table& queue,
                                             const Style& style);

/// All that is known of one trial: parameters, metrics, attempts, step times and where logs are.
[[nodiscard]] std::string render_trial(const TrialResult& trial, const Style& style);

}  // namespace trainmark
