#include "analysis/merge.h"

#include <algorithm>
#include <unordered_map>

#include "analysis/ranking.h"
#include "base/error.h"
#include "base/text.h"
#include "training/newer_axes.h"

namespace trainmark {
namespace {

/// Each run's name or id, with its place added where that is not enough to tell it from the others.
std::vector<std::string> labels_of(const std::vector<Result>& results) {
  std::vector<std::string> names;
  names.reserve(results.size());
  for (const Result& each : results) names.push_back(each.run.name.value_or(each.run.id));
  std::vector<std::string> labels = names;
  for (size_t at = 0; at < names.size(); ++at) {
    if (names[at].empty() || std::count(names.begin(), names.end(), names[at]) > 1) {
      labels[at] += fmt::format("#{}", at + 1);
    }
  }
  return labels;
}

void name_the_hardware(Result& result) {
  const Properties& environment = result.run.environment;
  std::string usual = environment.get("gpu", environment.get("cpu"));
  const Properties constant = axes_of(all_trials(result)).constant;
  const bool all_unnamed = std::all_of(result.trials.begin(), result.trials.end(),
                                       [](const TrialResult& t) { return t.hardware.empty(); });
  if (!all_unnamed) usual = constant.get("hardware");
  for (TrialResult& trial : result.trials) {
    if (trial.hardware.empty()) trial.hardware = usual;
  }
}

/// Whether two runs hold the same trial, or the same search, on the same hardware.
bool overlap(const std::vector<Result>& results) {
  std::unordered_map<std::string, const Result*> holders;
  for (const Result& each : results) {
    for (const TrialResult& row : each.trials) {
      const std::string name = is_model_trial(row) ? "" : row.trial.name;
      const std::string key = essential_parameters(row.trial).key() + name + '\0' + row.hardware;
      if (holders.try_emplace(key, &each).first->second != &each) return true;
    }
  }
  return false;
}

SuiteKind common_kind(const std::vector<Result>& results) {
  const auto any = [&](bool SuiteTraits::*trait) {
    return std::ranges::any_of(results, [&](const Result& r) { return r.suite.traits().*trait; });
  };
  const SuiteKind first = results.front().suite.kind;
  if (std::ranges::all_of(results, [&](const Result& r) { return r.suite.kind == first; })) {
    return first;
  }
  if (any(&SuiteTraits::predicts)) {
    throw InputError("the predictions of `fit` cannot be merged with measurements",
                     "report them one at a time");
  }
  return any(&SuiteTraits::is_imported) ? SuiteKind::imported : SuiteKind::run;
}

/// What the runs disagree on lists each value.
Properties common_environment(const std::vector<Result>& results) {
  Properties common;
  std::unordered_map<std::string, std::vector<std::string>> seen;
  for (const Result& each : results) {
    for (const auto& [name, value] : each.run.environment) {
      std::vector<std::string>& values = seen[name];
      add_once(values, value);
      common.set(name, join(values, "; "));
    }
  }
  return common;
}

/// Older results lack the axes that were added since. Without their defaults, a newer result's
/// value would be shown as that of all.
void give_all_the_same_axes(std::vector<Result>& results) {
  Properties stated;
  for (const Result& each : results) {
    for (const Trial& trial : each.suite.trials) {
      if (trial.is_model()) stated.merge(trial.parameters);
    }
  }
  for (Result& each : results) {
    for (Trial& trial : each.suite.trials) add_newer_axes(trial, stated);
    for (TrialResult& row : each.trials) add_newer_axes(row.trial, stated);
  }
}

void append(Result& whole, Result part, const std::string& label) {
  const size_t workloads = whole.suite.workloads.size();
  const size_t origins = whole.suite.trials.size();
  const auto move_over = [&](Trial& trial) {
    trial.workload += workloads;
    trial.origin += origins;
    // Commands of different runs are not rivals, since nothing says that they do the same work.
    if (!trial.is_model()) {
      trial.cell = label + '\0' + trial.cell;
      return;
    }
    Properties axes = essential_parameters(trial);
    if (part.suite.settings.global_batch) {
      axes.set("accumulate", fmt::format("to {}", *part.suite.settings.global_batch));
    }
    trial.cell = cell_of(std::move(axes));
  };
  for (Workload& workload : part.suite.workloads) {
    whole.suite.workloads.push_back(std::move(workload));
  }
  for (Trial& trial : part.suite.trials) {
    move_over(trial);
    whole.suite.trials.push_back(std::move(trial));
  }
  for (TrialResult& row : part.trials) {
    move_over(row.trial);
    for (Attempt& attempt : row.attempts) attempt.trial = row.trial;
    whole.trials.push_back(std::move(row));
  }
  for (Finding& finding : part.findings) {
    finding.origin += origins;
    whole.findings.push_back(std::move(finding));
  }
  Settings& settings = whole.suite.settings;
  settings.jobs = std::max(settings.jobs, part.suite.settings.jobs);
  if (settings.global_batch != part.suite.settings.global_batch) settings.global_batch.reset();
  if (settings.gpu != part.suite.settings.gpu) settings.gpu = "several devices";
  std::string& metric = whole.suite.presentation.metric;
  if (metric != part.suite.presentation.metric) metric.clear();
}

/// A document that was written by hand, or cut down, may have values that no attempt explains.
void stand_in_for_missing_attempts(TrialResult& row) {
  if (row.outcome == Outcome::planned) return;
  const std::vector<const Attempt*> counted = counted_attempts(row);
  const bool explained = std::any_of(counted.begin(), counted.end(),
                                     [](const Attempt* a) { return !a->metrics.empty(); });
  if (row.outcome == Outcome::ok ? explained : !row.attempts.empty()) return;
  Attempt stand_in = counted.empty() ? Attempt{.outcome = row.outcome} : *counted.front();
  stand_in.metrics = row.metrics;
  std::erase_if(row.attempts, [](const Attempt& a) { return a.outcome == Outcome::ok; });
  row.attempts.push_back(std::move(stand_in));
}

}  // namespace

Result merge(std::vector<Result> results) {
  if (results.size() == 1) return std::move(results.front());
  const std::vector<std::string> labels = labels_of(results);
  Result whole{.run = RunInfo{.argv = {"report"}, .environment = common_environment(results)},
               .suite = Suite{.kind = common_kind(results),
                              .settings = results.front().suite.settings,
                              .presentation = results.front().suite.presentation}};
  whole.run.name = join(labels, " + ");
  give_all_the_same_axes(results);
  for (Result& each : results) {
    name_the_hardware(each);
    whole.run.created = std::max(whole.run.created, each.run.created);
    whole.run.argv.push_back(each.run.id);
  }
  const bool apart = overlap(results);
  for (size_t at = 0; at < results.size(); ++at) {
    for (TrialResult& row : results[at].trials) {
      if (apart && row.run.empty()) row.run = labels[at];
    }
    append(whole, std::move(results[at]), labels[at]);
  }
  rank(whole);
  return whole;
}

Run run_of(Result result) {
  Run run{std::move(result.run), std::move(result.suite), {}, std::move(result.findings)};
  for (TrialResult& row : result.trials) {
    if (!row.run.empty()) {
      row.trial.parameters.set("run", row.run);
      row.trial.cell += '\0' + row.run;
    }
    stand_in_for_missing_attempts(row);
    for (Attempt& attempt : row.attempts) {
      attempt.trial = row.trial;
      attempt.hardware = row.hardware;
      attempt.warnings = row.warnings;
      attempt.folder.clear();
      if (attempt.outcome == row.outcome) attempt.reason.hint = row.reason.hint;
      if (attempt.outcome == row.outcome && attempt.reason.cause.empty())
        attempt.reason = row.reason;
      run.attempts.push_back(std::move(attempt));
    }
  }
  return run;
}

}  // namespace trainmark
