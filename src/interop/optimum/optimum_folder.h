#pragma once

#include "analysis/result.h"
#include "interop/optimum/optimum_suite.h"

namespace trainmark {

/// Writes each job's benchmark_config.json and, if it was measured, its benchmark_report.json and
/// benchmark.json: into `folder` for a lone job, else into a folder each. Throws Error.
void write_optimum_folder(const Result& result, OptimumStudy& study, const Path& folder);

}  // namespace trainmark
