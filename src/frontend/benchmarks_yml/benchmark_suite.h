#pragma once

#include <string>
#include <vector>

#include "frontend/benchmarks_yml/entry_command.h"
#include "frontend/model/model_suite.h"

namespace trainmark {

struct BenchmarkSuite {
  Suite suite;
  std::vector<std::string> warnings;
  /// Each stops a run, and is only a warning in a dry run. See `find_obstacles`.
  std::vector<InputError> obstacles;
};

/// The trials of these entries, in their order. Without `describe`, those of a model are only
/// good for checking the entry. Throws InputError.
[[nodiscard]] BenchmarkSuite make_benchmark_suite(const std::vector<BenchmarkEntry>& entries,
                                                  const CommandEdits& edits,
                                                  const Settings& settings,
                                                  const Describe& describe);

/// Those of the entries that have a model, for `describe_together`.
[[nodiscard]] std::vector<ModelStudy> studies_of(const std::vector<BenchmarkEntry>& entries);

/// Prints the warnings. Throws InputError for the obstacles, or in a dry run prints them too.
void report_problems(const BenchmarkSuite& made, bool dry_run);

}  // namespace trainmark
