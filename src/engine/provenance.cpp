#include "engine/provenance.h"

#include <algorithm>

#include "analysis/compare/circumstances.h"
#include "base/secrets.h"
#include "base/text.h"
#include "core/command_line.h"
#include "os/process.h"
#include "os/terminal.h"
#include "probe/environment.h"

namespace trainmark {
namespace {

constexpr const char* kUnset = "unset";

std::string mark_of(const std::string& name) {
  const std::optional<std::string> value = variable(name);
  if (!value) return kUnset;
  // A token that is renewed changes no result.
  return is_secret(name, *value) ? "set" : "#" + short_digest(*value, 4);
}

Properties named_variables(const Suite& suite) {
  Properties marks;
  for (const Trial& trial : suite.trials) {
    if (!trial.command) continue;
    for (const std::string& name : variables_in(*trial.command)) {
      const bool is_own = suite.workloads.at(trial.workload).variables.has(name);
      if (is_own || affects_speed(name) || marks.has("$" + name)) continue;
      marks.set("$" + name, mark_of(name));
    }
  }
  return marks;
}

}  // namespace

void add_variables(Properties& environment, const Suite& suite) {
  environment.merge(named_variables(suite));
}

std::vector<std::string> machine_changes(const Properties& then, const Suite& suite,
                                         const Path& directory) {
  Properties before = then;
  Properties now = capture_environment(directory);
  now.merge(python_versions(suite.settings.python));
  for (const auto& [name, mark] : named_variables(suite)) before.erase(name);
  if (!before.has("git_changes")) now.erase("git_changes");  // An older release did not look.
  if (suite.traits().measures_commits) {                     // They have checkouts of their own.
    for (const char* name : {"git_commit", "git_changes"}) {
      before.erase(name);
      now.erase(name);
    }
  }
  return environment_changes(before, now);
}

std::vector<std::string> variable_changes(const Properties& then, const Suite& suite) {
  std::vector<std::string> changes;
  for (const auto& [name, mark] : named_variables(suite)) {
    const std::string before = then.get(name, mark);  // An older release kept none.
    if (before == mark) continue;
    changes.push_back(fmt::format("{}, which a command names, {}", name,
                                  mark == kUnset     ? "is no longer set"
                                  : before == kUnset ? "was not set then"
                                                     : "has another value"));
  }
  return changes;
}

std::optional<Path> find_moved_folder(const RunPlan& plan, const Path& store) {
  const RunInfo& run = plan.info;
  if (run.directory.empty() || !is_absent(run.directory)) return std::nullopt;
  // If the store has moved too, the folder lies beside it as it did.
  const Path then = plan.store.empty() ? Path(run.directory) / ".trainmark" : Path(plan.store);
  const bool names_store = std::ranges::any_of(
      run.argv, [](const std::string& word) { return word.starts_with("--store"); });
  const Path root = std::filesystem::canonical(store);
  Path now = std::filesystem::weakly_canonical(root / Path(run.directory).lexically_relative(then));
  if (!now.has_filename()) now = now.parent_path();
  if (is_absent(now) || root.filename() != then.filename() || (plan.store.empty() && names_store)) {
    now = std::filesystem::current_path();
  }
  warn(fmt::format("{} is gone, and is taken to have moved to {}", run.directory, now.string()));
  return now;
}

}  // namespace trainmark
