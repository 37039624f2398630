#pragma once

#include <optional>
#include <string>

#include "launch/job_end.h"
#include "launch/slurm/client.h"

namespace trainmark::slurm {

/// `entry` is null for a job that Slurm has forgotten; its log, if there is one, may still tell.
[[nodiscard]] JobEnd end_of_job(const Entry* entry, const std::optional<std::string>& log);

/// Set for a pending job whose reason will never clear by itself.
[[nodiscard]] std::optional<JobEnd> end_of_pending(const Entry& entry);

/// Whether a reason for pending is an ordinary wait for one's turn.
[[nodiscard]] bool is_ordinary_wait(const std::string& reason);

}  // namespace trainmark::slurm
