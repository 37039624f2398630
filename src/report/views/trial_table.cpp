// The table with a row for each trial.
#include <algorithm>
#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "analysis/ranking.h"
#include "base/text.h"
#include "core/metric_table.h"
#include "report/views/view.h"

namespace trainmark {
namespace {

using Cell = std::function<std::string(const TrialResult&)>;

class TableBuilder {
 public:
  TableBuilder(const Result& result, const Trials& trials, Digits digits)
      : result_(result), trials_(trials), digits_(digits) {}

  /// A column that every row fills.
  void label(Column column, Cell cell) {
    table_.columns.push_back(std::move(column));
    cells_.push_back(std::move(cell));
    table_.keys = cells_.size();
  }

  void axis(const std::string& name, const std::string& heading) {
    const bool numeric = std::all_of(trials_.begin(), trials_.end(), [&](const TrialResult* t) {
      return parse_number(axis_value(*t, name).value_or("0")).has_value();
    });
    label({heading, numeric}, [name](const auto& t) { return axis_value(t, name).value_or("-"); });
  }

  /// A column for trials with a result; left out if it has nothing to say. Says whether it has.
  bool figure(Column column, Cell cell) {
    const bool says = std::any_of(trials_.begin(), trials_.end(), [&](const TrialResult* trial) {
      return trial->outcome == Outcome::ok && !cell(*trial).empty();
    });
    if (!says) return false;
    table_.columns.push_back(std::move(column));
    cells_.push_back(std::move(cell));
    return true;
  }

  void metric(const std::string& name, int expendable, const std::string& heading = {}) {
    if (std::find(shown_.begin(), shown_.end(), name) != shown_.end()) return;
    shown_.push_back(name);
    const Metric* first = nullptr;
    bool mixed = false;
    for (const TrialResult* trial : trials_) {
      const Metric* metric = find_metric(trial->metrics, name);
      if (metric == nullptr || !metric->value) continue;
      if (first == nullptr) first = metric;
      mixed = mixed || !are_alike(*first, *metric);
    }
    if (first == nullptr) return;
    Column column = mixed ? Column{name, true} : column_for(*first);
    if (!heading.empty()) column.heading = heading;
    if (!heading.empty() && !mixed) column.note = column_for({"", first->unit, first->scope}).note;
    column.expendable = expendable;
    figure(column, [this, name, mixed](const TrialResult& trial) -> std::string {
      const Metric* metric = find_metric(trial.metrics, name);
      if (metric == nullptr || !metric->value) return "";
      const std::string unit = mixed ? column_for({"", metric->unit, metric->scope}).note : "";
      return format_value(*metric, *metric->value, digits_) + (unit.empty() ? "" : " " + unit);
    });
  }

  void compared_metrics() {
    for (const TrialResult* trial : trials_) {
      if (const Metric* compared = compared_metric(result_, *trial)) metric(compared->name, 0);
    }
  }

  /// How well the compared metric is known.
  void certainty(const std::string& heading, const std::string& note) {
    figure({heading, true, note}, [this](const TrialResult& trial) {
      const Metric* metric = compared_metric(result_, trial);
      return metric != nullptr ? format_interval(*metric, digits_) : "";
    });
    figure({"over", true, "", 4}, [this](const TrialResult& trial) -> std::string {
      const Metric* metric = compared_metric(result_, trial);
      if (metric == nullptr || (metric->n < 2 && trial.attempts.size() < 2)) return "";
      if (metric->over == Over::attempts && metric->n < trial.attempts.size()) {
        return fmt::format("{} of {}", metric->n, plural(trial.attempts.size(), "attempt"));
      }
      return plural(metric->n, metric->over == Over::steps ? "step" : "attempt");
    });
    figure({"warm-up", true, "steps", 3}, [](const TrialResult& trial) -> std::string {
      std::vector<size_t> counts;
      for (const Attempt* attempt : counted_attempts(trial)) {
        if (!attempt->steps.empty()) counts.push_back(attempt->warmup_steps);
      }
      if (counts.empty()) return "";
      const auto [least, most] = std::minmax_element(counts.begin(), counts.end());
      return *least == *most ? std::to_string(*least) : fmt::format("{}-{}", *least, *most);
    });
  }

  [[nodiscard]] Table finish(const std::vector<bool>& has_rivals, bool with_causes) {
    if (cells_.size() == table_.keys) {
      table_.columns.push_back({"outcome"});
      cells_.emplace_back([](const TrialResult&) { return "ok"; });
    }
    for (const TrialResult* trial : trials_) {
      Row& row = table_.rows.emplace_back();
      row.best = trial->best && has_rivals[trial - result_.trials.data()];
      const bool ok = trial->outcome == Outcome::ok;
      for (size_t at = 0; at < (ok ? cells_.size() : table_.keys); ++at) {
        std::string cell = cells_[at](*trial);
        row.cells.push_back(cell.empty() ? "-" : std::move(cell));
      }
      if (!ok) row.remark = name_of(trial->outcome);
      if (with_causes && !trial->reason.cause.empty())
        row.remark += ": " + shorten(trial->reason.cause, 120);
    }
    return std::move(table_);
  }

 private:
  const Result& result_;
  const Trials& trials_;
  Digits digits_;
  Table table_{.keys = 0};
  std::vector<Cell> cells_;
  std::vector<std::string> shown_;
};

void add_model_figures(TableBuilder& builder, const Trials& trials) {
  builder.compared_metrics();
  builder.certainty("interval", "95%");
  for (const MetricDefinition& ours : metric_table()) {
    if (ours.column > 0) builder.metric(std::string(ours.name), ours.column);
  }
  const bool knows_tensors = std::any_of(trials.begin(), trials.end(), [](const TrialResult* t) {
    return value_of(t->metrics, "peak_memory_bytes").has_value();
  });
  builder.metric("peak_device_memory_bytes", knows_tensors ? 7 : 1);
}

void add_script_figures(TableBuilder& builder) {
  builder.metric("step_seconds", 1);
  builder.metric("tokens_per_second", 2);
  builder.metric("peak_memory_bytes", 1);
  builder.metric("mfu", 2);
  builder.metric("loss", 2);
}

void add_all_metrics(TableBuilder& builder, const Trials& trials) {
  for (const TrialResult* trial : trials) {
    for (const Metric& metric : trial->metrics) builder.metric(metric.name, 2);
  }
}

void add_sweep_figures(TableBuilder& builder, const Result& result, const Labels& labels,
                       const Trials& trials, std::vector<std::string>& legend) {
  const std::unordered_set<const TrialResult*> shown(trials.begin(), trials.end());
  std::unordered_map<const TrialResult*, std::string> differences;
  Trials bases;
  bool any_noise = false;
  for (const Trials& cell : cells_of(result)) {
    const Baselines baselines(result, cell);
    for (const TrialResult* trial : cell) {
      const TrialResult* base = baselines.of(*trial);
      if (!trial->diff_percent || !shown.contains(base) || trials.size() < 2) continue;
      const bool noise = base != trial && differ_by_noise(result, *trial, *base);
      differences[trial] = format_percent(*trial->diff_percent) + (noise ? " (noise)" : "");
      any_noise = any_noise || noise;
      if (base == trial) bases.push_back(base);
    }
  }
  builder.compared_metrics();
  builder.figure({"Diff %", true}, [differences](const TrialResult& trial) {
    const auto found = differences.find(&trial);
    return found == differences.end() ? "" : found->second;
  });
  for (const std::string& name : result.suite.presentation.reported) builder.metric(name, 0);
  for (const Workload& workload : result.suite.workloads) {
    if (!workload.command()) continue;
    if (workload.command()->observation) add_script_figures(builder);
    for (const MetricRule& rule : workload.command()->metrics.rules) builder.metric(rule.name, 1);
    if (workload.command()->metrics.preset.empty()) continue;
    for (const std::string& name : preset_metrics()) builder.metric(name, 2);
  }
  builder.certainty("Spread", "95%");
  if (bases.empty()) return;
  const auto& wanted = result.suite.presentation.baseline;
  const bool named = wanted && bases.front()->trial.parameters.find("variation") == wanted;
  legend.push_back(fmt::format("Diff % is against {}, {}{}.", named ? "the baseline" : "the lowest",
                               labels.of(bases),
                               wanted && !named ? ", since the baseline has no result" : ""));
  if (any_noise) legend.emplace_back("(noise): the repeats cannot tell it from that one.");
}

void add_chosen_columns(TableBuilder& builder, const Trials& trials, const Properties& columns) {
  for (const Properties::Entry& column : columns) {
    const std::string& name = column.second;
    const bool is_metric = std::any_of(trials.begin(), trials.end(), [&](const TrialResult* t) {
      return find_metric(t->metrics, name) != nullptr;
    });
    if (is_metric) {
      builder.metric(name, 0, column.first);
    } else {
      builder.figure({column.first, true},
                     [name](const TrialResult& t) { return t.trial.parameters.get(name); });
    }
  }
}

const Workload* workload_of(const Result& result, const TrialResult& trial) {
  const std::vector<Workload>& all = result.suite.workloads;
  return trial.trial.workload < all.size() ? &all[trial.trial.workload] : nullptr;
}

Section section_of(const Result& result, const Labels& labels, const Trials& trials,
                   const std::vector<bool>& has_rivals, Digits digits) {
  const SuiteTraits& traits = result.suite.traits();
  const std::vector<std::string>& varying = labels.axes().varying;
  Section section;
  TableBuilder builder(result, trials, digits);
  if (labels.by_axes()) {
    for (const std::string& axis : varying) builder.axis(axis, axis);
    if (varying.empty()) builder.axis("batch", "batch");
  } else if (traits.compares_variations) {
    builder.label({"Variation"}, [](const TrialResult& trial) {
      const std::string variation = trial.trial.parameters.get("variation", trial.trial.name);
      return variation.empty() ? "(base)" : variation;
    });
    for (const std::string& axis : varying) {
      if (axis != "variation") builder.axis(axis, axis);
    }
  } else {
    builder.label({std::string(traits.noun)},
                  [](const TrialResult& trial) { return trial.trial.name; });
    for (const std::string& place : labels.places()) builder.axis(place, place);
  }
  if (shows_global_batch(result, trials))
    builder.label({"global batch", true}, format_global_batch);
  const Workload* workload = workload_of(result, *trials.front());
  if (traits.compares_variations) {
    add_sweep_figures(builder, result, labels, trials, section.legend);
  } else if (workload != nullptr && !workload->columns.empty()) {
    add_chosen_columns(builder, trials, workload->columns);
    builder.compared_metrics();
    builder.certainty("interval", "95%");
  } else if (is_model_trial(*trials.front())) {
    add_model_figures(builder, trials);
    if (traits.is_imported) builder.metric("samples_per_second", 4);
  } else {
    builder.compared_metrics();
    builder.certainty("interval", "95%");
    if (trials.front()->trial.is_script()) {
      add_script_figures(builder);
    } else {
      add_all_metrics(builder, trials);
    }
  }
  section.table = builder.finish(has_rivals, traits.compares_variations);
  return section;
}

}  // namespace

std::vector<Section> trial_sections(const Result& result, const Labels& labels,
                                    const Trials& trials, Digits digits) {
  if (trials.empty()) return {};
  std::vector<bool> has_rivals(result.trials.size());
  const std::unordered_set<const TrialResult*> shown(trials.begin(), trials.end());
  for (Trials& cell : cells_of(result)) {
    std::erase_if(cell, [&](const TrialResult* trial) { return !shown.contains(trial); });
    for (const TrialResult* trial : cell)
      has_rivals[trial - result.trials.data()] = cell.size() > 1;
  }
  // Benchmarks that measure the same things share a table.
  const auto shape = [&](const TrialResult& trial) {
    const Workload* workload = workload_of(result, trial);
    std::string key = std::to_string(static_cast<int>(trial.trial.kind));
    if (workload == nullptr || !result.suite.traits().has_named_entries) return key;
    if (workload->command() && workload->columns.empty()) {
      for (const MetricRule& rule : workload->command()->metrics.rules) key += '\0' + rule.name;
    }
    return key + workload->columns.key();
  };
  std::vector<Section> sections;
  for (const Trials& alike : group_by(trials, shape)) {
    sections.push_back(section_of(result, labels, alike, has_rivals, digits));
  }
  return sections;
}

}  // namespace trainmark
