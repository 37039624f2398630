#pragma once

#include <string>
#include <vector>

#include "base/yaml.h"
#include "core/suite.h"
#include "os/files.h"

namespace trainmark {

/// One benchmark of a benchmarks.yml.
struct BenchmarkEntry {
  std::string name;
  Yaml key;     ///< Its name in the file, for errors.
  Yaml fields;  ///< Once checked: all known, and with one of `cmd`, `model` and `notebook`.
  Path file;

  [[nodiscard]] bool is_model() const { return !fields["model"].is_null(); }
  [[nodiscard]] bool is_convergence() const;
  /// Where it runs, and what its paths start from. Absolute.
  [[nodiscard]] Path directory() const;
  /// What both kinds of entry have: name, `env`, `timeout`, `repeat`, `needs` and `output`.
  [[nodiscard]] Workload workload() const;

  /// Adds `steps` and `warmup`, for an entry whose steps we measure: a model or a profiled command.
  void read_steps(Workload& workload) const;
};

/// Throws InputError. Only the entries that are used need pass.
void check_entry(const BenchmarkEntry& entry);

/// The entries of these files in their order, without templates. Of two with one name, the later
/// counts. Throws InputError.
[[nodiscard]] std::vector<BenchmarkEntry> read_entries(const std::vector<Path>& files);

/// The `named` entries in that order, or else all; each comes after those that it `needs`, named or
/// not. Throws InputError.
[[nodiscard]] std::vector<BenchmarkEntry> select_entries(const std::vector<BenchmarkEntry>& all,
                                                         const std::vector<std::string>& named,
                                                         bool include_convergence);

}  // namespace trainmark
