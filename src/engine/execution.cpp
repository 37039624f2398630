#include "engine/execution.h"

#include <algorithm>

#include "analysis/compare/circumstances.h"
#include "base/text.h"
#include "engine/engine.h"
#include "extract/extractor.h"
#include "os/signals.h"
#include "os/terminal.h"
#include "probe/environment.h"
#include "store/drift.h"

namespace trainmark {
namespace {

/// A broken pattern or expression must show before any trial runs.
void check_metrics(const Suite& suite) {
  std::optional<Extractor> extractor;
  std::optional<size_t> compiled;  // A workload's trials follow one another.
  for (const Trial& trial : suite.trials) {
    const CommandWorkload* command = suite.workloads.at(trial.workload).command();
    if (!command) continue;
    if (std::exchange(compiled, trial.workload) != trial.workload)
      extractor.emplace(command->metrics);
    extractor->check_names(trial.parameters);
  }
}

}  // namespace

Execution::Execution(RunRequest request, Settings settings)
    : request_(std::move(request)),
      settings_(std::move(settings)),
      launcher_(make_launcher(settings_, request_.launch)) {}

Inventory Execution::describe(const std::vector<ModelWorkload>& models) {
  Inventory inventory = launcher_->describe(models);
  if (inventory.is_local) versions_ = inventory.versions;
  return inventory;
}

RunInfo Execution::describe_run(const Suite& suite) const {
  RunInfo info{.name = request_.name,
               .argv = request_.argv,
               .directory = std::filesystem::current_path(),
               .created = unix_now()};
  info.environment = capture_environment(info.directory);
  const bool ask = versions_.empty() && !request_.dry_run && !suite.settings.launcher.is_remote();
  info.environment.merge(ask ? python_versions(settings_.python) : versions_);
  return info;
}

Result Execution::run(Suite suite) {
  suite.settings = settings_;
  if (suite.trials.empty()) throw InputError("there is no trial to run");
  check_metrics(suite);
  RunPlan plan{.suite = std::move(suite)};
  plan.jobs = launcher_->divide(plan.suite);
  request_.check(plan.suite);
  plan.info = describe_run(plan.suite);
  if (request_.dry_run) {
    launcher_->review(plan, true);
    return summarise({plan.info, plan.suite});
  }

  Store store(request_.store);
  launcher_->review(plan, false);
  watch_signals();
  std::optional<RunFolder> folder;
  try {
    folder = store.create(plan);
  } catch (const Error& fault) {
    throw InputError(fault.what(), "name a folder that can be written with --store");
  }
  const Descriptor lock = folder->own();
  return drive(store, *folder, plan);
}

Result Execution::resume(const RunFolder& folder, bool retry_failed) {
  Store store(request_.store);
  const Descriptor lock = folder.own();
  const RunPlan plan = folder.read_plan();
  request_.check(plan.suite);
  if (!plan.suite.settings.launcher.is_remote()) {
    Properties now = capture_environment(plan.info.directory);
    now.merge(python_versions(settings_.python));
    const std::vector<std::string> changes = environment_changes(plan.info.environment, now);
    for (const std::string& change : changes) warn("the environment has changed: " + change);
    record_drift(folder, changes);
  }
  if (retry_failed || request_.launch.typed.has("time"))
    launcher_->review(plan, false);  // It costs more.
  if (retry_failed) say(plural(reopen_failures(folder, plan), "attempt") + " to be tried again");
  return drive(store, folder, plan);
}

Result Execution::drive(Store& store, const RunFolder& folder, const RunPlan& plan) {
  Progress progress(!request_.launch.echo);
  failed_ = !run_jobs(store, folder, plan, *launcher_, progress);
  if (failed_ || interruption() != 0) {
    say(fmt::format(
        "{}; what is finished is stored, and `trainmark resume {}{}` goes on",
        interruption() != 0 ? "interrupted" : "the run is incomplete", folder.id(),
        request_.names_store ? " --store " + shell_quote(request_.store.string()) : ""));
  }
  return summarise(folder.read());
}

bool Execution::has_results() const {
  const bool detached = request_.launch.typed.has("detach") && settings_.launcher.is_remote();
  return !request_.dry_run && !detached;
}

int Execution::exit_status_of(int by_results) const {
  if (interruption() != 0) return 128 + interruption();
  if (failed_) return 1;
  return has_results() ? by_results : 0;
}

}  // namespace trainmark
