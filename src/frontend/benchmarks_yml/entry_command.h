#pragma once

#include <string>
#include <vector>

#include "frontend/benchmarks_yml/benchmark_entry.h"

namespace trainmark {

/// The flags of `run` that change an entry's command.
struct CommandEdits {
  bool allow_wandb = false;
  bool compile_only = false;
  /// The starts of the names of variables that are set only where the commands run.
  std::vector<std::string> set_later;
  Observation observation;  ///< For entries with `profile`.
};

/// Appends the workload and the variants of an entry with a `cmd`. Those of a `notebook` are
/// `unsupported`. Throws InputError.
void add_command_entry(Suite& suite, const BenchmarkEntry& entry, const CommandEdits& edits,
                       std::vector<std::string>& warnings);

/// What keeps the trials from `first` on, which are this entry's, from starting on this machine:
/// unset variables, or a folder that is not there.
[[nodiscard]] std::vector<InputError> find_obstacles(const Suite& suite, size_t first,
                                                     const BenchmarkEntry& entry,
                                                     const CommandEdits& edits);

}  // namespace trainmark
