#include "analysis/result.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/document/redaction.h"
#include "analysis/loss_curves.h"
#include "analysis/ranking.h"
#include "base/error.h"
#include "base/text.h"
#include "core/metric_table.h"
#include "core/users_metric.h"
#include "stats/summary.h"

namespace trainmark {
namespace {

Metric without_value(const Metric& metric) {
  return {.name = metric.name, .unit = metric.unit, .scope = metric.scope, .better = metric.better};
}

void forget_what_is_not_finite(Metric& metric) {
  const auto finite = [](std::optional<double> value) { return value && std::isfinite(*value); };
  if (!finite(metric.value)) {
    metric.value.reset();
    metric.n = 0;
  }
  if (!metric.value || !finite(metric.low) || !finite(metric.high)) metric.low = metric.high = {};
}

void reduce_over_attempts(TrialResult& row, const std::vector<const Attempt*>& counted) {
  std::vector<std::vector<double>> values;
  for (const Attempt* attempt : counted) {
    for (const Metric& metric : attempt->metrics) {
      const Metric* known = find_metric(row.metrics, metric.name);
      const size_t at = known != nullptr ? known - row.metrics.data() : row.metrics.size();
      if (known == nullptr) {
        row.metrics.push_back(without_value(metric));
        values.emplace_back();
      }
      if (!metric.value) continue;
      if (values[at].empty()) row.metrics[at] = without_value(metric);
      Metric& total = row.metrics[at];
      if (!are_alike(total, metric)) {
        add_once(row.warnings,
                 {NoticeCode::unit_changed,
                  fmt::format("{} changed its unit between attempts; only the first counts",
                              metric.name)});
        continue;
      }
      values[at].push_back(*metric.value);
      total.source = metric.source;
      total.values.insert(total.values.end(), metric.values.begin(), metric.values.end());
    }
  }
  for (size_t at = 0; at < values.size(); ++at) {
    if (values[at].empty()) continue;
    const Estimate estimate = over_attempts(values[at]);
    Metric& metric = row.metrics[at];
    metric.value = estimate.value;
    metric.low = estimate.low;
    metric.high = estimate.high;
    metric.n = estimate.n;
    metric.over = Over::attempts;
  }
}

/// What most attempts advise, in the words of the last that does.
std::vector<Advice> common_advice(const std::vector<const Attempt*>& counted) {
  std::map<NoticeCode, std::vector<const Advice*>> by_code;
  for (const Attempt* attempt : counted) {
    for (const Advice& advice : attempt->advice) by_code[advice.notice.code].push_back(&advice);
  }
  std::vector<Advice> common;
  for (const auto& [code, all] : by_code) {
    if (2 * all.size() > counted.size()) common.push_back(*all.back());
  }
  std::ranges::stable_sort(common, std::greater(), [](const Advice& advice) {
    return std::pair(!advice.changes_learning(), advice.saves);
  });
  return common;
}

void list_unmeasured_metrics(TrialResult& row, const Suite& suite) {
  const auto lacks = [&](std::string_view name) {
    return find_metric(row.metrics, name) == nullptr;
  };
  const auto list = [&](bool MetricDefinition::*always) {
    for (const MetricDefinition& ours : metric_table()) {
      if (ours.*always && lacks(ours.name)) row.metrics.push_back(standard_metric(ours.name, {}));
    }
  };
  if (row.trial.workload >= suite.workloads.size() || suite.traits().calibrates) return;
  const Workload& workload = suite.workloads[row.trial.workload];
  if (suite.traits().predicts) {
    list(&MetricDefinition::always_in_fit);
  } else if (workload.model()) {
    list(&MetricDefinition::always_in_model);
  } else if (row.trial.is_script()) {
    list(&MetricDefinition::always_in_profile);
  } else if (workload.command()) {
    for (const MetricRule& rule : workload.command()->metrics.rules) {
      if (!lacks(rule.name)) continue;
      row.metrics.push_back(
          {.name = rule.name,
           .unit = rule.unit,
           .scope = rule.scope,
           .better = rule.better.value_or(usual_direction(rule.name, rule.unit))});
    }
  }
}

/// An attempt that was interrupted or passed over says nothing of a trial that has others.
void drop_superseded_attempts(std::vector<Attempt>& attempts) {
  for (const Outcome outcome : {Outcome::cancelled, Outcome::skipped}) {
    const auto superseded = [&](const Attempt& attempt) { return attempt.outcome == outcome; };
    if (!std::all_of(attempts.begin(), attempts.end(), superseded)) {
      std::erase_if(attempts, superseded);
    }
  }
}

/// The attempt that explains what went wrong: the first fault, or else the first lack of memory.
const Attempt* main_failure(const TrialResult& row) {
  const Attempt* telling = nullptr;
  for (const Attempt& attempt : row.attempts) {
    if (attempt.outcome == Outcome::ok) continue;
    if (!is_out_of_memory(attempt.outcome)) return &attempt;
    if (telling == nullptr || telling->outcome == Outcome::predicted_out_of_memory) {
      telling = &attempt;
    }
  }
  return telling;
}

/// Predictions hold whether or not the trial fits. A command that ran to its end, and only lacked a
/// metric or missed a bound, measured the rest, and one that ran out of time measured its speed. No
/// such value is ever compared.
bool keeps_its_values(const Attempt& failure, const Suite& suite) {
  if (suite.traits().predicts) return true;
  if (failure.outcome == Outcome::timeout) return !failure.trial.is_model();
  return !failure.trial.is_model() && failure.exit_code.value_or(0) == 0 &&
         (failure.outcome == Outcome::no_metric || failure.outcome == Outcome::failed);
}

/// An emulated GPU computes nothing, so only what it says of memory means anything.
void forget_what_was_emulated(Attempt& attempt) {
  if (std::ranges::count(attempt.warnings, NoticeCode::emulated, &Notice::code) == 0) return;
  for (Metric& metric : attempt.metrics) {
    if (metric.unit != "bytes" && !metric.name.ends_with("_count")) metric = without_value(metric);
  }
  attempt.steps.clear();
  attempt.warmup_steps = 0;
  attempt.advice.clear();
}

void reduce(TrialResult& row, const Suite& suite) {
  drop_superseded_attempts(row.attempts);
  for (Attempt& attempt : row.attempts) {
    renew_guessed_directions(suite, row.trial, attempt.metrics);
    forget_what_was_emulated(attempt);
    for (Metric& metric : attempt.metrics) forget_what_is_not_finite(metric);
    for (const Notice& warning : attempt.warnings) add_once(row.warnings, warning);
    if (row.hardware.empty()) row.hardware = attempt.hardware;
    if (!attempt.hardware.empty() && attempt.hardware != row.hardware) {
      add_once(row.warnings,
               {NoticeCode::mixed_hardware,
                fmt::format("its attempts ran on both {} and {}", row.hardware, attempt.hardware)});
    }
  }
  const std::vector<const Attempt*> counted = counted_attempts(row);
  const Attempt* failure = main_failure(row);
  if (!counted.empty()) {
    row.outcome = Outcome::ok;
    row.advice = common_advice(counted);
    if (counted.size() == 1) row.metrics = counted.front()->metrics;
    if (counted.size() > 1) reduce_over_attempts(row, counted);
    if (failure != nullptr) {
      const auto failures = std::count_if(row.attempts.begin(), row.attempts.end(),
                                          [](const auto& a) { return a.outcome != Outcome::ok; });
      add_once(row.warnings, {NoticeCode::attempts_left_out,
                              fmt::format("{} of {} attempts left out of the values; {}: {}",
                                          failures, row.attempts.size(), name_of(failure->outcome),
                                          failure->reason.cause)});
    }
  } else if (failure != nullptr) {
    row.outcome = failure->outcome;
    row.reason = failure->reason;
    for (const Metric& metric : failure->metrics) {
      row.metrics.push_back(keeps_its_values(*failure, suite) ? metric : without_value(metric));
    }
  } else {
    row.outcome = row.trial.verdict;
    row.reason = row.trial.reason;
  }
  list_unmeasured_metrics(row, suite);
}

bool has_same_parameters(const Trial& one, const Trial& other) {
  const Properties& a = one.parameters;
  const Properties& b = other.parameters;
  if (std::equal(a.begin(), a.end(), b.begin(), b.end())) return true;
  return count_of(a, "batch") == count_of(b, "batch") && a == b;
}

/// For each trial of the suite, the trials that were run for it, with their attempts.
std::vector<std::vector<TrialResult>> group_by_origin(Run& run) {
  std::vector<std::vector<TrialResult>> groups(run.suite.trials.size());
  for (Attempt& attempt : run.attempts) {
    if (!is_result(attempt.action) || attempt.trial.origin >= groups.size()) continue;
    std::vector<TrialResult>& group = groups[attempt.trial.origin];
    auto row = std::find_if(group.begin(), group.end(), [&](const TrialResult& known) {
      return has_same_parameters(known.trial, attempt.trial);
    });
    if (row == group.end()) row = group.insert(row, {.trial = attempt.trial});
    row->attempts.push_back(std::move(attempt));
  }
  for (size_t origin = 0; origin < groups.size(); ++origin) {
    std::vector<TrialResult>& group = groups[origin];
    if (group.empty()) group.push_back({.trial = run.suite.trials[origin]});
    std::stable_sort(group.begin(), group.end(), [](const auto& a, const auto& b) {
      return count_of(a.trial.parameters, "batch", INT64_MAX) <
             count_of(b.trial.parameters, "batch", INT64_MAX);
    });
  }
  return groups;
}

}  // namespace

std::vector<const Attempt*> counted_attempts(const TrialResult& trial) {
  std::vector<const Attempt*> counted;
  for (const bool cut_short : {false, true}) {
    for (const Attempt& attempt : trial.attempts) {
      if (attempt.outcome == Outcome::ok && attempt.cut_short == cut_short) {
        counted.push_back(&attempt);
      }
    }
    if (!counted.empty()) break;
  }
  return counted;
}

bool is_searched(const Result& result, const TrialResult& trial) {
  return result.suite.is_searched(trial.trial);
}

const Finding* finding_of(const Result& result, const TrialResult& trial) {
  const size_t origin = trial.trial.origin;
  const auto found = std::partition_point(result.findings.begin(), result.findings.end(),
                                          [&](const Finding& f) { return f.origin < origin; });
  return found != result.findings.end() && found->origin == origin ? &*found : nullptr;
}

bool was_passed_over(const Result& result, const TrialResult& trial) {
  const Finding* finding = is_searched(result, trial) ? finding_of(result, trial) : nullptr;
  return finding != nullptr && finding->batch != count_of(trial.trial.parameters, "batch");
}

Result summarise(Run run) {
  Result result;
  result.matches = std::ranges::count(run.attempts, Action::match, &Attempt::action);
  const bool hides_untried = run.suite.traits().seeks_culprits && !run.attempts.empty();
  for (std::vector<TrialResult>& group : group_by_origin(run)) {
    for (TrialResult& row : group) {
      if (hides_untried && row.attempts.empty()) continue;
      reduce(row, run.suite);
      row.trial.name = shown_name(row.trial);
      result.trials.push_back(std::move(row));
    }
  }
  result.run = std::move(run.info);
  result.suite = std::move(run.suite);
  result.findings = std::move(run.findings);
  std::ranges::stable_sort(result.findings, {}, &Finding::origin);
  rank(result);
  compare_learning(result);
  redact(result);
  return result;
}

int exit_status(const Result& result) {
  bool answered = result.trials.empty();
  for (const TrialResult& trial : result.trials) {
    if (is_failure(result.suite, trial.trial, trial.outcome)) return 1;
    for (const Attempt& attempt : trial.attempts) {
      if (is_failure(result.suite, trial.trial, attempt.outcome)) return 1;
    }
    answered = answered || !was_not_run(trial.outcome);
  }
  return answered ? 0 : 1;
}

std::string ending_of(const TrialResult& trial) {
  return std::string(name_of(trial.outcome)) +
         (trial.reason.cause.empty() ? "" : ": " + trial.reason.cause);
}

TrialResult find_trial(const Result& result, const std::string& reference) {
  std::vector<std::string> names;
  std::vector<size_t> partial;
  for (const TrialResult& trial : result.trials) {
    names.push_back(shown_name(trial.trial));
    if (names.back() == reference) return trial;
    if (contains(names.back(), reference)) partial.push_back(names.size() - 1);
  }
  const auto number = parse_integer(reference);
  if (number >= 1 && *number <= std::ssize(names)) return result.trials[*number - 1];
  if (!number && partial.size() == 1) return result.trials[partial[0]];
  const bool several = !number && !partial.empty();
  throw InputError(
      fmt::format("{} \"{}\"", several ? "several trials match" : "there is no trial", reference),
      fmt::format("give its name, or its number from 1 to {}; without TRIAL, show lists them",
                  names.size()));
}

}  // namespace trainmark
