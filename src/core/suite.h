#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/units.h"
#include "core/metric_rule.h"
#include "core/properties.h"
#include "core/suite_traits.h"
#include "core/trial.h"

namespace trainmark {

/// A model that the worker builds and steps. Its axes are the trial's parameters.
struct ModelWorkload {
  std::string id;      ///< A hub id, a path or a built-in shape.
  std::string config;  ///< The whole config as JSON text; empty until known.
  std::string task;    ///< Empty: from the config.
  bool trust_remote_code = false;
  Properties options;  ///< Further settings, handed to the worker as they are.
};

/// How a script is watched from inside.
struct Observation {
  std::string trace;  ///< Absolute; empty for no trace.
  bool allows_trackers = false;
  Seconds read_ahead{};  ///< For `fit`: how long it looks through the data for the largest batch.
  std::optional<double> until_loss;  ///< It goes on until its smoothed loss is this low.
};

/// The git repository whose commits a command is run in. A trial's parameter `commit` names one.
struct Commits {
  std::string repository;  ///< Its git folder, absolute.
  std::string folder;      ///< Where the command runs, from the top of a checkout.
  std::string build;       ///< Runs once in each checkout.
  std::string install;     ///< Runs whenever it is another commit's turn.
  std::optional<double> threshold;
  bool strict = false;

  /// The least change of speed that counts. The default lies midway between none and 5%, and so
  /// tells those two apart.
  [[nodiscard]] double least_change() const { return threshold.value_or(0.025); }
};

/// A program that is run without a shell. Its command line is the trial's.
struct CommandWorkload {
  std::string directory;  ///< Absolute.
  MetricPlan metrics;
  /// The command holds {output_dir}, which becomes a fresh folder for each attempt.
  bool has_output_dir = false;
  /// If set, its steps are measured in place of `metrics`, and it is ended once they are known.
  std::optional<Observation> observation;
  std::optional<Commits> commits;  ///< If set, it runs in a checkout of ours, not in `directory`.
};

/// What trials run.
struct Workload {
  std::string name;
  /// Neither, where results were read from a file that does not say how they were made.
  std::variant<std::monostate, ModelWorkload, CommandWorkload> what;
  Properties variables;            ///< Laid over the inherited environment.
  std::optional<Seconds> timeout;  ///< The smaller of this and the suite's applies.
  std::optional<int64_t> repeat;   ///< In place of the suite's.
  std::optional<int64_t> steps;    ///< With `warmup`, in place of the suite's.
  std::optional<int64_t> warmup;
  std::vector<std::string> needs;  ///< Workloads whose trials must all have ended `ok` first.
  Properties columns;              ///< Table heading to metric or parameter name.
  std::string file;                ///< The spec that it came from, if any.

  /// Null for another kind.
  [[nodiscard]] const ModelWorkload* model() const { return std::get_if<ModelWorkload>(&what); }
  [[nodiscard]] const CommandWorkload* command() const {
    return std::get_if<CommandWorkload>(&what);
  }
};

enum class LauncherKind { local, slurm };

/// Where a run's jobs go.
struct LauncherChoice {
  LauncherKind kind = LauncherKind::local;
  Properties options;  ///< That launcher's own, by flag name.

  /// Its jobs run on other machines, and outlive the command that submitted them.
  [[nodiscard]] bool is_remote() const { return kind != LauncherKind::local; }
};

/// The training run that `plan` is asked about.
struct Goal {
  double amount = 0;  ///< Of tokens, or else of samples.
  bool counts_tokens = true;
  std::optional<Seconds> deadline;
  std::map<std::string, double> prices;  ///< Of a device-hour, for every GPU or for none.
  int64_t plans = 0;                     ///< About how many to show.
  bool names_layouts = false;            ///< The user named layouts, so all are compared.
  bool names_counts = false;             ///< The user named device counts.
};

/// How trials are run and searched. Each field is the flag of that name.
struct Settings {
  std::string python;
  int64_t repeat = 1;
  int64_t jobs = 1;
  std::optional<Seconds> timeout;
  std::optional<Seconds> stall_timeout;
  bool keep_going = false;
  bool stop_on_error = false;
  std::optional<Bytes> memory_limit;
  std::optional<double> price;
  bool refuse_shared_devices = false;  ///< --isolation error

  double tolerance = 0.03;
  std::optional<Seconds> trial_budget;  ///< Empty: the stopping rule's own default.
  std::optional<int64_t> steps;
  std::optional<int64_t> warmup;
  bool fresh = false;

  std::optional<int64_t> max_batch;
  std::optional<int64_t> global_batch;
  std::optional<Seconds> budget;
  std::optional<Seconds> max_latency;

  /// The device that predictions are for; empty for this machine. Of several, this is the first,
  /// and each trial has its own as the parameter `gpu`.
  std::string gpu;
  Properties device_files;        ///< The text of each that --gpu named.
  std::optional<double> network;  ///< Bytes a second into one node.
  std::optional<Goal> goal;
  LauncherChoice launcher;
};

/// How the results are to be shown.
struct Presentation {
  std::string metric;                 ///< The one compared; empty for each trial's first.
  std::vector<std::string> reported;  ///< Further metrics for the table.
  /// The parameter `variation` of the trial that Diff % is against; empty for the lowest.
  std::optional<std::string> baseline;
  /// How far a loss may lie from the baseline's, as a fraction; empty for the default.
  std::optional<double> loss_tolerance;
};

/// What the user asked for, with every default resolved.
struct Suite {
  SuiteKind kind = SuiteKind::model;
  std::vector<Workload> workloads;
  std::vector<Trial> trials;
  Settings settings;
  Presentation presentation;

  [[nodiscard]] const SuiteTraits& traits() const { return traits_of(kind); }

  /// Null unless its trials are commits.
  [[nodiscard]] const Commits* commits() const {
    const CommandWorkload* command = workloads.empty() ? nullptr : workloads.front().command();
    return traits().measures_commits && command != nullptr && command->commits ? &*command->commits
                                                                               : nullptr;
  }

  /// How many attempts the user wants of a trial.
  [[nodiscard]] size_t repeats_of(const Trial& trial) const {
    return std::max<int64_t>(1, workloads[trial.workload].repeat.value_or(settings.repeat));
  }

  /// Whether the trial is a batch search of this suite, or a size that one ran.
  [[nodiscard]] bool is_searched(const Trial& trial) const {
    return trial.origin < trials.size() && searches_batch(trials[trial.origin]);
  }

  /// Appends a trial of the last workload.
  void add(Trial trial) {
    trial.workload = workloads.size() - 1;
    trial.origin = trials.size();
    trials.push_back(std::move(trial));
  }
};

/// Front ends count before they expand, and refuse more than this.
constexpr size_t kMostTrials = 100'000;

/// Trials that need the same devices: what one agent, in one allocation, runs.
struct Job {
  size_t id = 0;
  std::vector<size_t> trials;  ///< Places in Suite::trials, in order.
  int64_t devices = 1;
  /// If set, it makes only this one of its trial's repeats, from 0. Other jobs make the others.
  std::optional<size_t> repeat;
};

}  // namespace trainmark
