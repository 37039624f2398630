#include "report/views/fit_view.h"

#include <algorithm>

#include "analysis/grouping.h"
#include "base/text.h"
#include "core/metric_table.h"
#include "report/views/labels.h"
#include "report/views/prediction_words.h"

namespace trainmark {
namespace {

/// The parameters without the batch, which always has a column.
Axes shown_axes(const Result& result) {
  Axes axes = axes_of(all_trials(result));
  for (const char* name : {"batch", "hardware", "run"}) axes.constant.erase(name);
  std::erase(axes.varying, "batch");
  if (std::ranges::count(axes.varying, "gpu") > 0) std::erase(axes.varying, "hardware");
  return axes;
}

/// One unit for the whole table, so that its columns can be compared at a glance.
bool is_in_gibibytes(const Result& result) {
  return std::any_of(result.trials.begin(), result.trials.end(), [](const TrialResult& each) {
    return value_of(each.metrics, "peak_memory_bytes") >= gibibytes(1).value();
  });
}

bool any_has(const Result& result, std::string_view metric) {
  return std::ranges::any_of(result.trials, [&](const TrialResult& each) {
    return value_of(each.metrics, metric).has_value();
  });
}

/// Whether the trial was said to fit by a margin. Runs from before the emulator all were.
bool fits_by_margin(const TrialResult& trial) {
  return trial.outcome == Outcome::ok && !value_of(trial.metrics, "peak_reserved_bytes");
}

/// What the emulator's allocator reserved stands in place of the reserve, which follows from it,
/// and the parts of the activations in place of their sum.
bool has_column(const Result& result, std::string_view metric) {
  const bool any_ran = any_has(result, "peak_reserved_bytes");
  if (metric == "peak_memory_bytes") return true;
  if (metric == "activation_bytes" && any_has(result, "logit_bytes")) return false;
  if (metric != "reserve_bytes") return any_has(result, metric);
  return any_has(result, metric) &&
         (!any_ran || std::ranges::any_of(result.trials, fits_by_margin));
}

std::string verdict_of(const TrialResult& trial) {
  if (trial.outcome == Outcome::ok) return "yes";
  if (trial.outcome == Outcome::predicted_out_of_memory) return "no";
  return std::string(name_of(trial.outcome));
}

std::string label_of(const TrialResult& trial, const Axes& axes) {
  std::vector<std::string> words;
  for (const std::string& axis : axes.varying) {
    if (const auto value = axis_value(trial, axis)) words.push_back(axis + "=" + *value);
  }
  if (const auto batch = trial.trial.parameters.find("batch")) words.push_back("batch=" + *batch);
  return words.empty() ? trial.trial.name : join(words, " ");
}

}  // namespace

std::string fit_heading(const Result& result) {
  std::vector<std::string> capacities;
  for (const TrialResult& each : result.trials) {
    if (const auto bytes = value_of(each.metrics, "capacity_bytes")) {
      add_once(capacities, format_bytes(*bytes));
    }
  }
  const std::string& gpu = result.suite.settings.gpu;
  const bool has_several = std::ranges::count(shown_axes(result).varying, "gpu") > 0;
  std::string heading = "Predicted for " + (has_several   ? "several GPUs"
                                            : gpu.empty() ? "this machine"
                                                          : gpu);
  if (capacities.size() == 1) heading += fmt::format(" ({} a device)", capacities.front());
  heading += ":";
  if (!result.trials.empty() && result.trials.front().trial.is_script()) {
    heading += " " + result.suite.workloads.at(result.trials.front().trial.workload).name;
  }
  for (const auto& [name, value] : shown_axes(result).constant) {
    heading += fmt::format(" {}={}", name, value);
  }
  return heading;
}

Table fit_table(const Result& result) {
  const Axes axes = shown_axes(result);
  Table table;
  for (const std::string& axis : axes.varying) table.columns.push_back({axis});
  table.columns.push_back({"batch", true});
  const bool has_global_batch = shows_global_batch(result, all_trials(result));
  if (has_global_batch) table.columns.push_back({"global batch", true});
  table.columns.push_back({"fits"});
  std::vector<std::string_view> parts;
  for (const MetricDefinition& ours : metric_table()) {
    if (ours.fit_column.empty() || !has_column(result, ours.name)) continue;
    // It follows from the other parts, so it gives way where more columns need the room.
    const bool yields = ours.name == "temporary_bytes" &&
                        (has_global_batch || has_column(result, "offloaded_bytes"));
    table.columns.push_back({std::string(ours.fit_column), true, "", yields ? 1 : 0});
    parts.push_back(ours.name);
  }

  const double unit = (is_in_gibibytes(result) ? gibibytes(1) : mebibytes(1)).value();
  for (const TrialResult& each : result.trials) {
    std::vector<std::string>& cells = table.rows.emplace_back().cells;
    for (const std::string& axis : axes.varying)
      cells.push_back(axis_value(each, axis).value_or(""));
    cells.push_back(each.trial.parameters.get("batch", "as given"));
    if (has_global_batch) cells.push_back(format_global_batch(each));
    cells.push_back(verdict_of(each));
    for (const std::string_view part : parts) {
      const auto bytes = value_of(each.metrics, part);
      cells.push_back(bytes ? fmt::format("{:.2f}", *bytes / unit) : "-");
    }
  }
  return table;
}

std::optional<Section> speed_section(const Result& result) {
  const Axes axes = shown_axes(result);
  const char* rate =
      any_has(result, "tokens_per_second") ? "tokens_per_second" : "samples_per_second";
  Section section{.title = "Predicted speed, without loading data"};
  std::vector<Column>& columns = section.table.columns;
  for (const std::string& axis : axes.varying) columns.push_back({axis});
  columns.insert(columns.end(), {Column{"batch", true}, Column{"step", true},
                                 Column{std::string(find_definition(rate)->heading), true},
                                 Column{"range", true}});
  for (const TrialResult& each : result.trials) {
    const Metric* step = find_metric(each.metrics, "step_seconds");
    const Metric* speed = find_metric(each.metrics, rate);
    if (each.outcome != Outcome::ok || step == nullptr || speed == nullptr) continue;
    std::vector<std::string>& cells = section.table.rows.emplace_back().cells;
    for (const std::string& axis : axes.varying)
      cells.push_back(axis_value(each, axis).value_or(""));
    cells.insert(cells.end(),
                 {each.trial.parameters.get("batch", "as given"), format_predicted(*step),
                  format_predicted(*speed), format_range(speed->value ? *speed : *step)});
  }
  return section.table.rows.empty() ? std::nullopt : std::optional(std::move(section));
}

std::vector<Statement> fit_notes(const Result& result) {
  std::vector<Statement> notes{{fmt::format(
      "Sizes are {} on the fullest device{}.", is_in_gibibytes(result) ? "GiB" : "MiB",
      has_column(result, "weight_bytes") ? ", split as at the moment of the peak" : "")}};
  if (has_column(result, "logit_bytes")) {
    notes.push_back({"Activations are logits, what is saved for backward, and temporaries."});
  }
  if (has_column(result, "peak_reserved_bytes")) {
    notes.push_back(
        {"Predicted on an emulated GPU: the peak is allocated, and reserved adds the cache."});
  }
  if (has_column(result, "reserve_bytes")) {
    notes.push_back({"The reserve is on top of the peak, for the runtime and for fragmentation."});
  }
  if (has_column(result, "offloaded_bytes")) {
    notes.push_back({"Host is what each device keeps in the host's memory, beside its peak."});
  }
  const auto note_once = [&](const std::string& text) {
    if (std::ranges::count(notes, text, &Statement::text) == 0) notes.push_back({text});
  };
  for (const Finding& finding : result.findings) {
    if (!finding.batch || !is_among(finding.stop, {"memory", "max-batch"})) continue;
    note_once(finding.stop == "max-batch" ? "--max-batch bounds some of these batches."
                                          : "Each batch is the largest that fits.");
  }
  const Axes axes = shown_axes(result);
  for (const TrialResult& each : result.trials) {
    for (const Notice& warning : each.warnings) {
      const bool is_of_batch = warning.code == NoticeCode::expandable_helps ||
                               warning.code == NoticeCode::allocator_flushes ||
                               warning.code == NoticeCode::host_bound;
      note_once(fmt::format("{}: {}", is_of_batch ? label_of(each, axes) : "Note", warning.line()));
    }
    if (each.reason.cause.empty()) continue;
    notes.push_back({fmt::format("{}: {}", label_of(each, axes), each.reason.cause)});
    if (!each.reason.hint.empty()) notes.back().details = {each.reason.hint};
  }
  return notes;
}

}  // namespace trainmark
