// A row for each trial, with every figure in full and in its plain unit.
#include <algorithm>
#include <unordered_set>

#include "base/text.h"
#include "report/formats/formats.h"

namespace trainmark {
namespace {

std::string exact(std::optional<double> value) { return value ? fmt::format("{}", *value) : ""; }

constexpr const char* kOwnColumns[] = {"name",     "outcome", "best",     "diff_percent",
                                       "hardware", "run",     "attempts", "cause"};
constexpr const char* kMetricEndings[] = {"", "_low", "_high", "_unit", "_scope"};

}  // namespace

std::string csv_report(const Result& result) {
  std::vector<std::string> parameters;
  std::vector<std::string> metrics;
  std::unordered_set<std::string_view> seen_parameters;
  std::unordered_set<std::string_view> seen_metrics;
  for (const TrialResult& trial : result.trials) {
    for (const auto& [name, value] : trial.trial.parameters) {
      if (seen_parameters.insert(name).second) parameters.push_back(name);
    }
    for (const Metric& metric : trial.metrics) {
      if (seen_metrics.insert(metric.name).second) metrics.push_back(metric.name);
    }
  }
  Table table;
  std::unordered_set<std::string> taken;
  const auto add_column = [&](std::string_view kind, std::string name) {
    while (!taken.insert(name).second) name = fmt::format("{}.{}", kind, name);
    table.columns.push_back({name});
  };
  for (const char* name : kOwnColumns) add_column("", name);
  // The column `loss` is a model's measured loss, and not its axis of that name.
  const bool has_model = std::ranges::any_of(
      result.trials, [](const TrialResult& trial) { return trial.trial.is_model(); });
  for (const std::string& name : parameters) {
    add_column("parameter", has_model && seen_metrics.contains(name) ? "parameter." + name : name);
  }
  for (const std::string& name : metrics) {
    for (const char* ending : kMetricEndings) add_column("metric", name + ending);
  }
  for (const TrialResult& trial : result.trials) {
    std::vector<std::string>& cells = table.rows.emplace_back().cells;
    cells = {trial.trial.name,
             std::string(name_of(trial.outcome)),
             trial.best ? "true" : "false",
             exact(trial.diff_percent),
             trial.hardware,
             trial.run.empty() ? result.run.id : trial.run,
             std::to_string(trial.attempts.size()),
             trial.reason.cause};
    for (const std::string& name : parameters) cells.push_back(trial.trial.parameters.get(name));
    for (const std::string& name : metrics) {
      if (const Metric* metric = find_metric(trial.metrics, name)) {
        cells.insert(cells.end(), {exact(metric->value), exact(metric->low), exact(metric->high),
                                   metric->unit, std::string(name_of(metric->scope))});
      } else {
        cells.resize(cells.size() + std::size(kMetricEndings));
      }
    }
  }
  return render_table(table, {Format::csv});
}

}  // namespace trainmark
