#pragma once

// Entries of benchmarks.yml with `model` in place of `cmd`.

#include <string>
#include <vector>

#include "frontend/benchmarks_yml/benchmark_entry.h"
#include "frontend/model/model_suite.h"

namespace trainmark {

/// The keys that only such an entry has. An axis may be written with "_" for "-".
[[nodiscard]] std::vector<std::string> model_entry_keys();

/// One study, or one for each row where `parameters` is a list. Throws InputError.
[[nodiscard]] std::vector<ModelStudy> read_studies(const BenchmarkEntry& entry);

/// Appends the workloads and trials of those studies. Without `describe` nothing is known of the
/// models, so `exclude` is not applied. Throws InputError.
void add_model_entry(Suite& suite, const BenchmarkEntry& entry, std::optional<int64_t> global_batch,
                     const Describe& describe);

}  // namespace trainmark
