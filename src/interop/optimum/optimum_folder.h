#pragma once

#include "analysis/result.h"
#include "interop/optimum/optimum_suite.h"

namespace trainmark {

/// optimum-benchmark's benchmark_report.json for a trial that ended `ok`, as JSON text. Its
/// throughput is that of all ranks together.
[[nodiscard]] std::string optimum_report(const TrialResult& trial);

/// Writes each job's benchmark_config.json and, if it was measured, its benchmark_report.json and
/// benchmark.json: into `folder` for a lone job, else into a folder each. Throws Error.
void write_optimum_folder(const Result& result, OptimumStudy& study, const Path& folder);

}  // namespace trainmark
