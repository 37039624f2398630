#include "frontend/benchmarks_yml/benchmark_suite.h"

#include <set>

#include "base/text.h"
#include "frontend/benchmarks_yml/entry_model.h"
#include "frontend/product.h"
#include "os/terminal.h"

namespace trainmark {

BenchmarkSuite make_benchmark_suite(const std::vector<BenchmarkEntry>& entries,
                                    const CommandEdits& edits, const Settings& settings,
                                    const Describe& describe) {
  BenchmarkSuite made{.suite = Suite{.kind = SuiteKind::run}};
  std::set<std::string> causes;
  TrialQuota quota;
  for (const BenchmarkEntry& entry : entries) {
    const size_t first = made.suite.trials.size();
    if (!entry.is_model()) {
      add_command_entry(made.suite, entry, edits, made.warnings);
    } else if (edits.compile_only) {
      throw entry.key.error("--compile-only is for commands, and this entry has a model",
                            "name the others with --benchmark");
    } else {
      add_model_entry(made.suite, entry, settings.global_batch, describe);
    }
    for (size_t at = first; at < made.suite.trials.size(); ++at) {
      entry.key.here([&] { quota.count(made.suite.trials[at]); });
    }
    for (const InputError& obstacle : find_obstacles(made.suite, first, entry, edits)) {
      if (causes.insert(obstacle.what()).second) made.obstacles.push_back(obstacle);
    }
  }
  return made;
}

std::vector<ModelStudy> studies_of(const std::vector<BenchmarkEntry>& entries) {
  std::vector<ModelStudy> studies;
  for (const BenchmarkEntry& entry : entries) {
    if (!entry.is_model()) continue;
    for (ModelStudy& study : read_studies(entry)) studies.push_back(std::move(study));
  }
  return studies;
}

void report_problems(const BenchmarkSuite& made, bool dry_run) {
  if (!dry_run && !made.obstacles.empty()) {
    std::vector<std::string> causes;
    for (const InputError& obstacle : made.obstacles) causes.emplace_back(obstacle.what());
    const InputError& first = made.obstacles.front();
    throw InputError(shorten(join(causes, "; "), 1000), first.hint(), first.place());
  }
  for (const std::string& warning : made.warnings) warn(warning);
  for (const InputError& obstacle : made.obstacles) {
    warn(fmt::format("{}:{}: {}", obstacle.place().file, obstacle.place().line, obstacle.what()));
  }
}

}  // namespace trainmark
