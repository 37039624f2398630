#pragma once

#include "engine/progress.h"
#include "launch/launcher.h"
#include "store/store.h"

namespace trainmark {

/// Hands the run's unfinished jobs to the launcher, and their attempts to the index, until all have
/// ended or a signal comes. False if a job broke off. The caller owns the run.
[[nodiscard]] bool run_jobs(Store& store, const RunFolder& folder, const RunPlan& plan,
                            Launcher& launcher, Progress& progress);

/// Sets failed attempts aside, with the trials skipped for them, so that they are run again.
/// Running out of memory is an answer, and stays. Returns their number.
size_t reopen_failures(const RunFolder& folder, const RunPlan& plan);

/// Opens the finished jobs again whose results a power cut has damaged or lost.
void reopen_losses(const RunFolder& folder, const RunPlan& plan);

}  // namespace trainmark
