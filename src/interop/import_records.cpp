#include "interop/import_records.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "core/metric_table.h"
#include "training/axes.h"

namespace trainmark {
namespace {

Metric scaled(std::string_view name, const Metric& samples, double factor) {
  const auto times = [&](std::optional<double> value) {
    return value ? std::optional(*value * factor) : std::nullopt;
  };
  Metric metric = standard_metric(name, times(samples.value));
  metric.low = times(samples.low);
  metric.high = times(samples.high);
  metric.n = samples.n;
  return metric;
}

std::string identity_of(const ImportedAttempt& record) {
  const Trial& trial = record.attempt.trial;
  return trial.parameters.key() + trial.name + '\0' + record.attempt.hardware;
}

/// Where the parameters cannot tell two recipes apart, the parameter `experiment` does.
void keep_recipes_apart(ImportedAttempts& records) {
  std::map<std::string, std::map<std::string, std::string>> names_by_recipe;
  for (const ImportedAttempt& record : records) {
    auto& names = names_by_recipe[identity_of(record)];
    if (names.contains(record.recipe)) continue;
    const bool taken = std::any_of(names.begin(), names.end(), [&](const auto& known) {
      return known.second == record.experiment;
    });
    const std::string place = taken ? fmt::format("#{}", names.size() + 1) : "";
    names[record.recipe] = record.experiment + place;
  }
  for (ImportedAttempt& record : records) {
    const auto& names = names_by_recipe.at(identity_of(record));
    if (names.size() > 1)
      record.attempt.trial.parameters.set("experiment", names.at(record.recipe));
  }
}

void sort_models(ImportedAttempts& records) {
  const auto commands =
      std::stable_partition(records.begin(), records.end(),
                            [](const ImportedAttempt& r) { return !r.attempt.trial.command; });
  const auto place = [](const ImportedAttempt& record) {
    const Properties& axes = record.attempt.trial.parameters;
    return std::tuple(axes.get("method"), record.attempt.hardware, count_of(axes, "devices"),
                      axes.get("model"), count_of(axes, "seq"), count_of(axes, "batch"));
  };
  std::stable_sort(
      records.begin(), commands,
      [&](const ImportedAttempt& a, const ImportedAttempt& b) { return place(a) < place(b); });
}

Trial trial_of(const ImportedAttempt& record) {
  Trial trial = record.attempt.trial;
  if (trial.command) {
    trial.cell = trial.name;
    return trial;
  }
  trial.kind = WorkloadKind::model;
  std::vector<std::string> words;
  for (const auto& [axis, value] : trial.parameters) {
    if (!is_searched_axis(axis)) trial.cell += fmt::format("{}={} ", axis, value);
    if (axis == "model" || axis == "method") {
      words.push_back(value);
    } else if (axis == "seq" || axis == "batch" || axis == "devices" || axis == "experiment" ||
               (axis == "parallel" && value != "none")) {
      words.push_back(fmt::format("{}={}", axis, value));
    }
  }
  if (!record.attempt.hardware.empty()) words.push_back("on " + record.attempt.hardware);
  trial.name = join(words, " ");
  trial.cell += record.attempt.hardware;
  return trial;
}

}  // namespace

Metrics rates_of(const Metric& samples, const Properties& parameters) {
  if (!parameters.has("seq")) return {samples};
  const auto tokens = static_cast<double>(count_of(parameters, "seq"));
  const auto devices = static_cast<double>(count_of(parameters, "devices"));
  return {scaled("tokens_per_second", samples, tokens), samples,
          scaled("tokens_per_second_per_device", samples, tokens / devices)};
}

Run run_of_records(ImportedAttempts records) {
  sort_models(records);
  keep_recipes_apart(records);
  Run run{.suite = Suite{.kind = SuiteKind::imported}};
  Suite& suite = run.suite;
  std::map<std::string, size_t> origins;
  std::map<std::string, std::vector<std::string>> facts;
  for (ImportedAttempt& record : records) {
    const auto [origin, is_new] = origins.try_emplace(identity_of(record), suite.trials.size());
    if (is_new) {
      const std::string name = record.benchmark.empty()
                                   ? record.attempt.trial.parameters.get("model")
                                   : record.benchmark;
      if (suite.workloads.empty() || suite.workloads.back().name != name) {
        Workload& workload = suite.workloads.emplace_back(Workload{.name = name});
        if (!record.attempt.trial.command) workload.what = ModelWorkload{.id = name};
      }
      suite.add(trial_of(record));
    }
    record.attempt.trial = suite.trials[origin->second];
    run.attempts.push_back(std::move(record.attempt));
    for (const auto& [name, value] : record.environment) {
      std::vector<std::string>& values = facts[name];
      if (std::find(values.begin(), values.end(), value) != values.end()) continue;
      values.push_back(value);
      run.info.environment.set(name, join(values, "; "));
    }
  }
  return run;
}

}  // namespace trainmark
