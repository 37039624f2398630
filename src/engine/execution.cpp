#include "engine/execution.h"

#include <algorithm>

#include "analysis/document/redaction.h"
#include "base/text.h"
#include "engine/engine.h"
#include "engine/provenance.h"
#include "extract/extractor.h"
#include "os/signals.h"
#include "os/terminal.h"
#include "probe/environment.h"
#include "store/drift.h"
#include "workload/checkouts.h"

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

RunPlan plan_as_it_is_now(const RunFolder& folder, const Path& store) {
  const std::string last_known = folder.read_plan().info.directory;
  folder.record_move(std::nullopt);
  RunPlan plan = folder.read_plan();
  if (const auto moved = find_moved_folder(plan, store)) {
    folder.record_move(moved);
    plan = folder.read_plan();
  }
  if (plan.info.directory != last_known) {  // A checkout holds its repository's old path.
    for (const Job& job : plan.jobs) Checkouts::remove(folder.job(job.id).path());
  }
  return plan;
}

/// Plans are stored as JSON, where such a name would become another.
void check_encoding(const Suite& suite, const Path& store) {
  const auto check = [](const char* what, const std::string& text) {
    if (is_utf8(text)) return;
    throw InputError(fmt::format("{} is not UTF-8: {}", what, shorten(printable(text), 200)),
                     "rename the file or folder; a command can also name one through a $VARIABLE");
  };
  const auto check_path = [&](const std::string& path) { check("this path", path); };
  check_path(std::filesystem::absolute(store));
  check_path(std::filesystem::current_path());
  check_path(suite.settings.python);
  for (const Trial& trial : suite.trials) check("this command", trial.command.value_or(""));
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
  add_variables(info.environment, suite);
  return info;
}

Result Execution::run(Suite suite) {
  suite.settings = settings_;
  if (suite.trials.empty()) throw InputError("there is no trial to run");
  learn_secrets(suite);
  check_encoding(suite, request_.store);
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
  const RunPlan plan = plan_as_it_is_now(folder, store.root());
  learn_secrets(plan.suite);
  request_.check(plan.suite);
  settings_ = plan.suite.settings;  // A move changes their paths.
  launcher_ = make_launcher(settings_, request_.launch);
  std::vector<std::string> changes = variable_changes(plan.info.environment, plan.suite);
  if (!plan.suite.settings.launcher.is_remote()) {
    std::ranges::move(machine_changes(plan.info.environment, plan.suite, plan.info.directory),
                      std::back_inserter(changes));
  }
  for (const std::string& change : changes) warn("the environment has changed: " + change);
  record_drift(folder, changes);
  reopen_losses(folder, plan);
  if (retry_failed || request_.launch.typed.has("time"))
    launcher_->review(plan, false);  // Its cost has grown, so ask again.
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
