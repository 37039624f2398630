#pragma once

#include <string>
#include <vector>

#include "frontend/benchmarks_yml/benchmark_entry.h"
#include "os/process.h"

namespace trainmark {

/// Whether the entry names requirements, apt packages or `pre_run_commands`.
[[nodiscard]] bool has_setup(const BenchmarkEntry& entry);

/// What --setup runs for these entries, each step once: apt, then pip in `python`, then the
/// commands. Throws InputError for a list that is missing or wrong.
[[nodiscard]] std::vector<Program> plan_setup(const std::vector<BenchmarkEntry>& entries,
                                              const std::string& python);

/// Runs one step with its output on standard error. Throws Error if it fails.
void run_setup_step(Program step);

}  // namespace trainmark
