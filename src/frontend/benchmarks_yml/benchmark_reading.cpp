#include "frontend/benchmarks_yml/benchmark_reading.h"

#include <algorithm>

#include "base/text.h"
#include "frontend/benchmarks_yml/entry_command.h"

namespace trainmark {
namespace {

Suite expand(const BenchmarkEntry& entry) {
  check_entry(entry);
  if (entry.is_model()) {
    throw entry.key.error(fmt::format("{} measures a model, and reads no log", entry.name));
  }
  Suite suite;
  std::vector<std::string> warnings;
  add_command_entry(suite, entry, {}, warnings);
  return suite;
}

BenchmarkReading common_reading(const Suite& suite, const BenchmarkEntry& entry) {
  const Trial& first = suite.trials.front();
  BenchmarkReading reading{suite.workloads.front().command()->metrics, first.parameters,
                           first.replicas};
  for (const Trial& trial : suite.trials) {
    for (const auto& [name, value] : first.parameters) {
      if (trial.parameters.find(name) != value) reading.parameters.erase(name);
    }
    if (trial.replicas != first.replicas) {
      throw entry.key.error("the variants differ in the processes that mpirun starts",
                            "name the one that wrote the log, as in --benchmark " + first.name);
    }
  }
  return reading;
}

}  // namespace

BenchmarkReading read_benchmark(const Path& file, const std::string& name) {
  const std::vector<BenchmarkEntry> entries = read_entries({file});
  std::vector<std::string> names;
  for (const BenchmarkEntry& entry : entries) {
    if (entry.name == name || (name.empty() && entries.size() == 1)) {
      return common_reading(expand(entry), entry);
    }
    names.push_back(entry.name);
  }
  for (const BenchmarkEntry& entry : entries) {
    if (entry.is_model() || !name.starts_with(entry.name)) continue;
    Suite suite = expand(entry);
    std::erase_if(suite.trials, [&](const Trial& trial) { return trial.name != name; });
    if (!suite.trials.empty()) return common_reading(suite, entry);
  }
  throw InputError(name.empty() ? "the file has several benchmarks; name one with --benchmark"
                                : fmt::format("unknown benchmark \"{}\"", name),
                   suggest(name, names), {file.string()});
}

}  // namespace trainmark
