#include "cli/execute.h"

#include <algorithm>

#include "analysis/compare/circumstances.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/show_result.h"
#include "cli/slurm_flags.h"
#include "engine/engine.h"
#include "extract/extractor.h"
#include "launch/local/local_launcher.h"
#include "launch/slurm/slurm_launcher.h"
#include "os/signals.h"
#include "os/terminal.h"
#include "probe/environment.h"
#include "store/drift.h"

namespace trainmark {
namespace {

std::unique_ptr<Launcher> make_launcher(const Arguments& arguments, const Settings& settings) {
  if (settings.launcher.is_remote())
    return make_slurm_launcher(settings, typed_slurm_options(arguments));
  return make_local_launcher(settings, arguments.has("verbose"));
}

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

std::optional<std::string> read_name(const Arguments& arguments) {
  auto name = arguments.value("name");
  if (name && (trim(*name).empty() || *name == "last" || parse_integer(*name))) {
    throw InputError(fmt::format("--name \"{}\" could not be told from an id or \"last\"", *name));
  }
  return name;
}

Execution::Execution(const Arguments& arguments, Settings settings)
    : arguments_(arguments),
      settings_(std::move(settings)),
      launcher_(make_launcher(arguments_, settings_)) {
  // These fail at once, and not after the seconds that importing takes.
  static_cast<void>(read_style(arguments_));
  static_cast<void>(read_name(arguments_));
}

Inventory Execution::describe(const std::vector<ModelWorkload>& models) {
  Inventory inventory = launcher_->describe(models);
  if (inventory.is_local) versions_ = inventory.versions;
  return inventory;
}

RunInfo Execution::describe_run(const Suite& suite) const {
  RunInfo info{.name = read_name(arguments_),
               .argv = arguments_.argv,
               .directory = std::filesystem::current_path(),
               .created = unix_now()};
  info.environment = capture_environment(info.directory);
  const bool ask =
      versions_.empty() && !arguments_.has("dry-run") && !suite.settings.launcher.is_remote();
  info.environment.merge(ask ? python_versions(settings_.python) : versions_);
  return info;
}

Result Execution::run(Suite suite) {
  suite.settings = settings_;
  if (suite.trials.empty()) throw InputError("there is no trial to run");
  check_metrics(suite);
  RunPlan plan{.suite = std::move(suite)};
  plan.jobs = launcher_->divide(plan.suite);
  check_report_flags(arguments_, plan.suite);
  plan.info = describe_run(plan.suite);
  if (arguments_.has("dry-run")) {
    launcher_->review(plan, true);
    return summarise({plan.info, plan.suite});
  }

  Store store(store_path(arguments_));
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
  Store store(store_path(arguments_));
  const Descriptor lock = folder.own();
  const RunPlan plan = folder.read_plan();
  check_report_flags(arguments_, plan.suite);
  if (!plan.suite.settings.launcher.is_remote()) {
    Properties now = capture_environment(plan.info.directory);
    now.merge(python_versions(settings_.python));
    const std::vector<std::string> changes = environment_changes(plan.info.environment, now);
    for (const std::string& change : changes) warn("the environment has changed: " + change);
    record_drift(folder, changes);
  }
  if (retry_failed || arguments_.has("time")) launcher_->review(plan, false);  // It costs more.
  if (retry_failed) say(plural(reopen_failures(folder, plan), "attempt") + " to be tried again");
  return drive(store, folder, plan);
}

Result Execution::drive(Store& store, const RunFolder& folder, const RunPlan& plan) {
  Progress progress(!arguments_.has("verbose"));
  failed_ = !run_jobs(store, folder, plan, *launcher_, progress);
  if (failed_ || interruption() != 0) {
    const auto named = arguments_.value("store");
    say(fmt::format("{}; what is finished is stored, and `trainmark resume {}{}` goes on",
                    interruption() != 0 ? "interrupted" : "the run is incomplete", folder.id(),
                    named ? " --store " + shell_quote(*named) : ""));
  }
  return summarise(folder.read());
}

int Execution::conclude(const Result& result) const {
  show_result(arguments_, result);
  if (interruption() != 0) return 128 + interruption();
  if (arguments_.has("dry-run")) return 0;
  const bool detached = arguments_.has("detach") && settings_.launcher.is_remote();
  if (detached && !failed_) return 0;
  return failed_ ? 1 : exit_status(result);
}

}  // namespace trainmark
