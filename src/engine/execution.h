#pragma once

#include <functional>
#include <memory>

#include "analysis/result.h"
#include "launch/launchers.h"
#include "store/store.h"

namespace trainmark {

/// What one invocation asks of a run, besides the settings that are stored with it.
struct RunRequest {
  std::vector<std::string> argv;
  std::optional<std::string> name;
  Path store;
  bool names_store = false;  ///< So a command that goes on with the run must name it too.
  bool dry_run = false;
  LaunchOptions launch;
  /// Sees the whole suite before anything runs, and may refuse it by throwing InputError.
  std::function<void(const Suite&)> check = [](const Suite&) {};
};

/// Takes a suite from a front end to its result.
class Execution {
 public:
  /// Starts nothing yet.
  Execution(RunRequest request, Settings settings);

  [[nodiscard]] const Settings& settings() const { return settings_; }

  /// For what a front end can only settle once it has asked about the models.
  void revise(Settings settings) { settings_ = std::move(settings); }

  /// Asks about models where the trials will run. Its answer also goes into the run's environment.
  [[nodiscard]] Inventory describe(const std::vector<ModelWorkload>& models);

  /// Gives the suite these settings, checks its metrics, stores it and runs it, with progress on
  /// standard error. With --dry-run it only plans. After Ctrl-C it returns what is finished.
  [[nodiscard]] Result run(Suite suite);

  /// Goes on with a stored run.
  [[nodiscard]] Result resume(const RunFolder& folder, bool retry_failed);

  /// False after a dry run, or one that was left to a scheduler.
  [[nodiscard]] bool has_results() const;

  /// The command's exit status, given what its results alone would make it.
  [[nodiscard]] int exit_status_of(int by_results) const;

 private:
  [[nodiscard]] RunInfo describe_run(const Suite& suite) const;
  [[nodiscard]] Result drive(Store& store, const RunFolder& folder, const RunPlan& plan);

  RunRequest request_;
  Settings settings_;
  std::unique_ptr<Launcher> launcher_;
  Properties versions_;
  bool failed_ = false;
};

}  // namespace trainmark
