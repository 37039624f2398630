#pragma once

// What `show`, `remove` and `cancel` do with the jobs that Slurm still has of a stored run.

#include "report/formats/table.h"
#include "store/run_folder.h"

namespace trainmark {

/// A row for each of the run's unfinished jobs, with its state in Slurm's words. No rows for a run
/// that is finished or local.
[[nodiscard]] Table slurm_queue_states(const RunFolder& folder);

/// Whether Slurm still has any of the run's jobs. Throws Error if it does not answer.
[[nodiscard]] bool has_slurm_jobs(const RunFolder& folder);

/// Cancels this run's jobs and no others, and tells its engine, if it has one, to submit no more.
/// Returns their number. Throws Error if Slurm does not answer.
size_t cancel_slurm_jobs(const RunFolder& folder);

}  // namespace trainmark
