#pragma once

// How the environment in which a run was resumed differs from the one that it began in.

#include <optional>
#include <string>
#include <vector>

#include "store/run_folder.h"

namespace trainmark {

/// Replaces what was recorded before.
void record_drift(const RunFolder& run, const std::vector<std::string>& changes);

/// The warning that the job's further attempts carry; nothing if the environment is the same.
[[nodiscard]] std::optional<Notice> drift_warning(const JobFolder& job);

}  // namespace trainmark
