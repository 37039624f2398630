#include "analysis/ranking.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/grouping.h"
#include "analysis/plans.h"
#include "analysis/runtimes.h"
#include "analysis/step_work.h"
#include "base/text.h"
#include "core/metric_table.h"
#include "core/score.h"
#include "core/users_metric.h"
#include "stats/student.h"
#include "stats/summary.h"
#include "training/point.h"

namespace trainmark {
namespace {

int64_t batch_of(const TrialResult& trial) { return count_of(trial.trial.parameters, "batch"); }
int64_t devices_of(const TrialResult& trial) { return count_of(trial.trial.parameters, "devices"); }

double memory_of(const TrialResult& trial) {
  return value_of(trial.metrics, "peak_memory_bytes")
      .value_or(value_of(trial.metrics, "peak_device_memory_bytes").value_or(HUGE_VAL));
}

/// Higher is better. Across batch sizes a larger one takes longer a step and may still be faster.
double merit(const TrialResult& trial, const Metric& metric, double value, bool across_batches) {
  if (!across_batches) return metric.better == Better::higher ? value : -value;
  const Metric scored{metric.name, metric.unit, metric.scope, metric.better, value};
  return batch_score({scored}, trial.trial).value_or(-HUGE_VAL);
}

double merit(const Result& result, const TrialResult& trial, bool across_batches) {
  if (result.suite.traits().predicts) {
    // The samples that all devices take at once: a layout with few replicas has a larger batch in
    // each.
    return static_cast<double>(batch_of(trial)) * static_cast<double>(replicas_of(trial.trial));
  }
  const Metric& metric = *compared_metric(result, trial);
  return merit(trial, metric, metric.value.value_or(0), across_batches);
}

bool ran_out_of_memory_once(const TrialResult& trial) {
  return std::any_of(trial.attempts.begin(), trial.attempts.end(),
                     [](const Attempt& attempt) { return is_out_of_memory(attempt.outcome); });
}

/// The largest set of measured trials whose metrics are alike; none if no two of several are.
Trials comparable(const Result& result, const Trials& trials) {
  Trials measured;
  std::copy_if(trials.begin(), trials.end(), std::back_inserter(measured),
               [&](const TrialResult* t) { return compared_metric(result, *t) != nullptr; });
  if (measured.size() < 2) return measured;
  const auto kinds = group_by(measured, [&](const TrialResult& trial) {
    const Metric& metric = *compared_metric(result, trial);
    return metric.name + '\0' + metric.unit + '\0' + std::string(name_of(metric.scope));
  });
  const Trials& most = *std::max_element(
      kinds.begin(), kinds.end(), [](const auto& a, const auto& b) { return a.size() < b.size(); });
  return most.size() > 1 ? most : Trials{};
}

TrialResult& editable(Result& result, const TrialResult* trial) {
  return result.trials[trial - result.trials.data()];
}

/// Whether the metric makes a trial look better for doing less in a step.
bool favours_small_steps(const Metric& metric) {
  return is_per_step(metric) ||
         (kind_of(metric) == MetricKind::total && metric.name != "seconds_to_target");
}

std::optional<Notice> warning_on_work(const Result& result, const TrialResult& trial,
                                      const StepWork& work) {
  const Metric& metric = *compared_metric(result, trial);
  if (!work.differs() || !favours_small_steps(metric)) return std::nullopt;
  const std::string cause = fmt::format("{} changes the work in a step, so {} is no throughput",
                                        join(work.flags(), " and "),
                                        !is_per_step(metric) ? "the time of a whole run"
                                        : metric.better == Better::higher ? "a rate of steps"
                                                                          : "the time of a step");
  if (is_per_step(metric) && work.is_known()) {
    return Notice{NoticeCode::work_differs, cause,
                  "the best does the most work a second, and Diff % is of the metric as logged"};
  }
  return Notice{NoticeCode::work_differs, cause + ", and none is called best",
                "--profile counts the samples, and with --until-loss it times the learning"};
}

void set_differences(Result& result, const Trials& cell) {
  const bool batches_differ = std::any_of(cell.begin(), cell.end(), [&](const TrialResult* trial) {
    return trial->trial.parameters.get("batch") != cell.front()->trial.parameters.get("batch");
  });
  const Trials alike = comparable(result, cell);
  const Baselines baselines(result, cell);
  const StepWork work(alike);
  for (const TrialResult* trial : cell) {
    TrialResult& row = editable(result, trial);
    std::erase_if(row.warnings, [](const Notice& earlier) {
      return earlier.code == NoticeCode::not_comparable ||
             earlier.code == NoticeCode::ranked_per_sample ||
             earlier.code == NoticeCode::work_differs;
    });
    const Metric* metric = compared_metric(result, row);
    if (metric == nullptr) continue;
    if (batches_differ && is_per_step(*metric) && trial == cell.front()) {
      row.warnings.push_back({NoticeCode::ranked_per_sample,
                              "batches differ, so the best does the most samples a second; Diff % "
                              "is of the metric as logged"});
    }
    if (const auto warning = warning_on_work(result, row, work)) row.warnings.push_back(*warning);
    if (!std::binary_search(alike.begin(), alike.end(), trial)) {
      row.warnings.push_back(
          {NoticeCode::not_comparable, "not compared with the others: its metric or unit differs"});
    } else if (const TrialResult* baseline = baselines.of(row)) {
      const double base = compared_metric(result, *baseline)->value.value_or(0);
      if (base != 0) row.diff_percent = 100 * (metric->value.value_or(0) - base) / std::abs(base);
    }
  }
}

/// Trials that differ only in device count and layout, by device count.
std::vector<std::map<int64_t, Trials>> scaling_groups(const Result& result) {
  Trials rates;
  bool counts_differ = false;
  for (const TrialResult& trial : result.trials) {
    const Metric* metric = compared_metric(result, trial);
    if (metric == nullptr || metric->scope != Scope::global || !metric->unit.ends_with("/s") ||
        metric->value <= 0 || devices_of(trial) < 1 || was_passed_over(result, trial)) {
      continue;
    }
    rates.push_back(&trial);
    counts_differ = counts_differ || devices_of(trial) != devices_of(*rates.front());
  }
  std::vector<std::map<int64_t, Trials>> groups;
  if (!counts_differ) return groups;
  const auto way_of_training = [&](const TrialResult& trial) {
    Properties parameters = essential_parameters(trial.trial);
    parameters.erase("devices");
    parameters.erase("parallel");
    if (is_searched(result, trial)) parameters.erase("batch");
    if (result.suite.settings.global_batch) parameters.erase("accumulate");
    return parameters.key() + trial.hardware + '\0' + trial.run + '\0' +
           compared_metric(result, trial)->unit;
  };
  for (const Trials& group : group_by(rates, way_of_training)) {
    std::map<int64_t, Trials> by_count;
    for (const TrialResult* trial : group) by_count[devices_of(*trial)].push_back(trial);
    if (by_count.size() > 1) groups.push_back(std::move(by_count));
  }
  return groups;
}

void set_scaling(Result& result) {
  for (const auto& group : scaling_groups(result)) {
    const auto& [fewest, rivals] = *group.begin();
    const Trials ranked = in_order_of_merit(result, rivals);
    if (ranked.empty()) continue;
    const double base = compared_metric(result, *ranked.front())->value.value_or(1);
    for (const auto& [count, trials] : group) {
      const double ideal = static_cast<double>(count) / static_cast<double>(fewest);
      for (const TrialResult* trial : trials) {
        const double speedup = compared_metric(result, *trial)->value.value_or(0) / base;
        Metrics& metrics = editable(result, trial).metrics;
        std::erase_if(metrics, [](const Metric& metric) {
          return metric.name == "speedup" || metric.name == "scaling_efficiency";
        });
        metrics.push_back(standard_metric("speedup", speedup));
        metrics.push_back(standard_metric("scaling_efficiency", speedup / ideal));
      }
    }
  }
}

}  // namespace

const Metric* compared_metric(const Result& result, const TrialResult& trial) {
  if (trial.outcome != Outcome::ok || trial.metrics.empty()) return nullptr;
  const std::string& chosen = result.suite.presentation.metric;
  const Metric* metric = chosen.empty() ? trial.metrics.data() : find_metric(trial.metrics, chosen);
  // Images have no tokens.
  if (metric != nullptr && !metric->value && metric->name == "tokens_per_second") {
    metric = find_metric(trial.metrics, "samples_per_second");
  }
  return metric != nullptr && metric->value ? metric : nullptr;
}

std::vector<Trials> cells_of(const Result& result) {
  std::vector<Trials> cells;
  for (Trials& cell : group_by(all_trials(result), [](const auto& t) { return t.trial.cell; })) {
    // A trial that never reached a device goes with the first that did.
    const auto placed = std::find_if(cell.begin(), cell.end(),
                                     [](const TrialResult* t) { return !t->hardware.empty(); });
    const std::string usual = placed == cell.end() ? "" : (*placed)->hardware;
    for (Trials& part : group_by(cell, [&](const TrialResult& trial) {
           return (trial.hardware.empty() ? usual : trial.hardware) + '\0' + trial.run;
         })) {
      cells.push_back(std::move(part));
    }
  }
  return cells;
}

Trials in_order_of_merit(const Result& result, const Trials& rivals, bool heed_searches) {
  Trials ranked = comparable(result, rivals);
  std::erase_if(ranked,
                [&](const TrialResult* t) { return heed_searches && was_passed_over(result, *t); });
  // In an import, a run that died says nothing against the one that was repeated after it.
  const bool wary = !result.suite.traits().is_imported;
  const bool across_batches = std::any_of(ranked.begin(), ranked.end(), [&](const TrialResult* t) {
    return batch_of(*t) != batch_of(*ranked.front());
  });
  const StepWork work(ranked);
  const Metric* metric = work.differs() ? compared_metric(result, *ranked.front()) : nullptr;
  const bool by_work = metric != nullptr && favours_small_steps(*metric);
  if (by_work && !(is_per_step(*metric) && work.is_known())) return {};
  std::vector<std::tuple<bool, double, double, const TrialResult*>> order;
  for (const TrialResult* trial : ranked) {
    const double own =
        merit(result, *trial, across_batches || by_work) * (by_work ? work.of(*trial) : 1);
    order.emplace_back(wary && ran_out_of_memory_once(*trial), -own, memory_of(*trial), trial);
  }
  std::sort(order.begin(), order.end());
  for (size_t at = 0; at < order.size(); ++at) ranked[at] = std::get<3>(order[at]);
  if (result.suite.presentation.metric.empty()) order_by_turns(result, ranked);
  return ranked;
}

bool differ_by_noise(const Result& result, const TrialResult& one, const TrialResult& other) {
  const auto merits_of = [&](const TrialResult& trial) {
    std::vector<double> merits;
    const Metric* metric = compared_metric(result, trial);
    for (const Attempt* attempt : counted_attempts(trial)) {
      const auto value =
          metric != nullptr ? value_of(attempt->metrics, metric->name) : std::nullopt;
      if (value) merits.push_back(merit(trial, *metric, *value, batch_of(one) != batch_of(other)));
    }
    return merits;
  };
  const std::vector<double> a = merits_of(one);
  const std::vector<double> b = merits_of(other);
  if (a.size() < 2 || b.size() < 2) return false;
  const auto na = static_cast<double>(a.size());
  const auto nb = static_cast<double>(b.size());
  const double va = variance(a) / na;
  const double vb = variance(b) / nb;
  if (!std::isnormal(va * va + vb * vb)) return mean(a) == mean(b);
  const double degrees = (va + vb) * (va + vb) / (va * va / (na - 1) + vb * vb / (nb - 1));
  return std::abs(mean(a) - mean(b)) < t_critical(0.025, degrees) * std::sqrt(va + vb);
}

Baselines::Baselines(const Result& result, const Trials& cell) : result_(result) {
  const Trials alike = comparable(result, cell);
  const std::optional<std::string>& baseline = result.suite.presentation.baseline;
  for (const TrialResult* trial : alike) {
    if (baseline && trial->trial.parameters.find("variation") == baseline) named_.push_back(trial);
  }
  Trials pool = in_order_of_merit(result, named_);
  if (!pool.empty()) {
    usual_ = pool.front();
    return;
  }
  pool = in_order_of_merit(result, alike);
  for (const TrialResult* trial : pool.size() > 1 ? pool : alike) {
    if (usual_ == nullptr ||
        compared_metric(result, *trial)->value < compared_metric(result, *usual_)->value) {
      usual_ = trial;
    }
  }
}

const TrialResult* Baselines::of(const TrialResult& trial) const {
  if (is_searched(result_, trial)) return usual_;
  const auto same = std::find_if(named_.begin(), named_.end(), [&](const TrialResult* named) {
    return batch_of(*named) == batch_of(trial);
  });
  return same == named_.end() ? usual_ : *same;
}

void rank(Result& result) {
  for (TrialResult& trial : result.trials) {
    trial.best = false;
    trial.diff_percent.reset();
  }
  if (result.suite.traits().ranks_plans) return order_plans(result);
  set_relative_speeds(result);
  for (const Trials& cell : cells_of(result)) {
    const Trials ranked = in_order_of_merit(result, cell);
    if (!ranked.empty() && !result.suite.traits().measures_commits)
      editable(result, ranked.front()).best = true;
    if (!result.suite.traits().predicts) set_differences(result, cell);
  }
  set_scaling(result);
}

std::vector<Trials> scaling_series(const Result& result) {
  std::vector<Trials> all;
  for (const auto& group : scaling_groups(result)) {
    Trials series;
    for (const auto& [count, rivals] : group) {
      const Trials ranked = in_order_of_merit(result, rivals);
      if (!ranked.empty()) series.push_back(ranked.front());
    }
    if (series.size() > 1) all.push_back(std::move(series));
  }
  // A grid has a series for every batch size, and those that end in a winner say enough.
  const auto ends_best = [](const Trials& series) { return series.back()->best; };
  if (std::any_of(all.begin(), all.end(), ends_best)) std::erase_if(all, std::not_fn(ends_best));
  return all;
}

}  // namespace trainmark
