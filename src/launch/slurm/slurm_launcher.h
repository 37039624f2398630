#pragma once

#include <memory>

#include "launch/launcher.h"
#include "report/formats/table.h"

namespace trainmark {

/// Runs jobs on a Slurm cluster by Settings::launcher, with the options of `this_invocation` laid
/// over those: --yes and --detach are never stored. Throws InputError for a wrong option.
[[nodiscard]] std::unique_ptr<Launcher> make_slurm_launcher(const Settings& settings,
                                                            const Properties& this_invocation);

/// A row for each of the run's unfinished jobs, with its state in Slurm's words. No rows for a run
/// that is finished or local.
[[nodiscard]] Table slurm_queue_states(const RunFolder& folder);

/// Whether Slurm still has any of the run's jobs. Throws Error if it does not answer.
[[nodiscard]] bool has_slurm_jobs(const RunFolder& folder);

/// Cancels this run's jobs and no others, and tells its engine, if it has one, to submit no more.
/// Returns their number. Throws Error if Slurm does not answer.
size_t cancel_slurm_jobs(const RunFolder& folder);

}  // namespace trainmark
