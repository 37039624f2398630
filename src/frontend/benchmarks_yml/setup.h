#pragma once

#include "frontend/benchmarks_yml/benchmark_entry.h"

namespace trainmark {

/// Says that --setup would have something to do for these entries, if it would.
void mention_setup(const std::vector<BenchmarkEntry>& entries);

/// Installs the entries' apt packages, then their requirements into `python`, and runs their
/// `pre_run_commands`, with the output on standard error. A dry run only lists the steps. Throws
/// InputError for a list that is missing or wrong, and Error for a step that fails.
void set_up(const std::vector<BenchmarkEntry>& entries, const Suite& suite,
            const std::string& python, bool dry_run);

}  // namespace trainmark
