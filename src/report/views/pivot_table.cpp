// The table that people publish: one cell for each way of training, with its best batch.
#include <algorithm>
#include <set>
#include <unordered_map>

#include "analysis/ranking.h"
#include "base/error.h"
#include "base/text.h"
#include "report/views/view.h"

namespace trainmark {
namespace {

using Names = std::vector<std::string>;

/// Beyond this, a table is no summary.
constexpr size_t kMostPivotCells = 1'000'000;

bool has(const Names& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

/// Gives each trial its label along some axes.
class Headings {
 public:
  Headings(const Result& result, const Labels& labels)
      : usual_hardware_(labels.axes().constant.get("hardware")) {
    std::set<std::string> ids;
    std::set<std::string> names;
    for (const TrialResult& trial : result.trials) ids.insert(trial.trial.parameters.get("model"));
    for (const std::string& id : ids) names.insert(last_part(id));
    short_models_ = names.size() == ids.size();
  }

  /// "(lora) NVIDIA A40 x2", "Meta-Llama-3-8B (2048)", "precision=bf16".
  [[nodiscard]] std::string of(const TrialResult& trial, const Names& axes) const {
    Names words;
    for (const std::string& axis : axes) {
      std::string value = axis_value(trial, axis).value_or("");
      if (axis == "hardware" && value.empty()) {
        value = usual_hardware_.empty() ? trial.trial.parameters.get("device") : usual_hardware_;
      }
      if (value.empty()) continue;
      if (axis == "model") {
        words.push_back(short_models_ ? last_part(value) : value);
      } else if (axis == "method") {
        words.push_back(has(axes, "hardware") ? "(" + value + ")" : value);
      } else if (axis == "seq" && has(axes, "model")) {
        words.push_back("(" + value + ")");
      } else if (axis == "devices" && has(axes, "hardware")) {
        words.push_back("x" + value);
      } else {
        words.push_back(axis == "hardware" ? value : describe_axes(trial, {axis}));
      }
    }
    return join(words, " ");
  }

 private:
  static std::string last_part(const std::string& id) {
    const Names parts = split_list(id, '/');
    return parts.empty() || parts.back() == "config.json" ? id : parts.back();
  }

  std::string usual_hardware_;
  bool short_models_ = false;
};

/// Fills in the default for a side that was not given, and adds to the rows every other axis that
/// varies, since a cell must never choose among trials that did different work.
PivotAxes completed(const Result& result, const Labels& labels, PivotAxes axes) {
  const auto is_placed = [&](const std::string& axis) {
    return has(axes.rows, axis) || has(axes.columns, axis);
  };
  const auto fill = [&](Names& side, const Names& defaults) {
    if (!side.empty()) return;
    for (const std::string& axis : defaults) {
      if (!is_placed(axis)) side.push_back(axis);
    }
  };
  if (std::all_of(result.trials.begin(), result.trials.end(), is_model_trial)) {
    fill(axes.rows, {"method", "hardware", "devices"});
    fill(axes.columns, {"model", "seq"});
  }
  const Names searched = searched_axes(result);
  // These mostly follow from the model or the hardware, and then say nothing new.
  const Names followers{"task", "attention", "lora-targets", "device", "partition"};
  for (const std::string& axis : labels.axes().varying) {
    if (!is_placed(axis) && !has(searched, axis) && !has(followers, axis))
      axes.rows.push_back(axis);
  }
  for (const std::string& axis : followers) {
    if (is_placed(axis) || !has(labels.axes().varying, axis)) continue;
    const auto cells = group_by(all_trials(result), [&](const TrialResult& trial) {
      return describe_axes(trial, axes.rows) + '\0' + describe_axes(trial, axes.columns);
    });
    const auto splits = [&](const Trials& cell) { return has(axes_of(cell).varying, axis); };
    if (std::any_of(cells.begin(), cells.end(), splits)) axes.rows.push_back(axis);
  }
  return axes;
}

/// An import has no plan whose order its columns could keep.
bool by_model(const Trials& one, const Trials& other) {
  const Properties& a = one.front()->trial.parameters;
  const Properties& b = other.front()->trial.parameters;
  return std::pair(a.get("model"), count_of(a, "seq")) <
         std::pair(b.get("model"), count_of(b, "seq"));
}

std::string cell_text(const Result& result, const Trials& cell, const Metric* usual,
                      bool chooses_batch, Digits digits) {
  const Trials ranked = in_order_of_merit(result, cell, chooses_batch);
  if (ranked.empty()) {
    const Outcome outcome = cell.front()->outcome;
    return outcome == Outcome::ok ? "none chosen" : std::string(name_of(outcome));
  }
  const TrialResult& best = *ranked.front();
  const Metric& metric = *compared_metric(result, best);
  const double value = metric.value.value_or(0);
  const bool plain =
      digits == Digits::usual && metric.unit != "s" && metric.unit != "bytes" && value >= 1;
  std::string text = plain ? fmt::format("{:.2f}", value) : format_value(metric, value, digits);
  if (!are_alike(metric, *usual)) text = describe_value(metric);
  Names choices;
  const auto batch = best.trial.parameters.find("batch");
  if (batch && chooses_batch) choices.push_back("batch: " + *batch);
  const Names varying = axes_of(cell).varying;
  if (has(varying, "accumulate")) {
    choices.push_back("accumulate: " + best.trial.parameters.get("accumulate"));
  }
  if (has(varying, "parallel")) choices.push_back(best.trial.parameters.get("parallel"));
  return choices.empty() ? text : text + " (" + join(choices, ", ") + ")";
}

}  // namespace

PivotAxes checked_axes(PivotAxes axes, const Suite& suite) {
  if (axes.rows.empty() && axes.columns.empty()) return axes;
  Names known;
  for (const Trial& trial : suite.trials) {
    for (const auto& [name, value] : trial.parameters) {
      if (!has(known, name)) known.push_back(name);
    }
  }
  known.insert(known.end(), {"hardware", "run"});
  Names placed;
  for (Names* side : {&axes.rows, &axes.columns}) {
    for (std::string& axis : *side) {
      if (!has(known, axis)) axis = choose("axis", axis == "context" ? "seq" : axis, known);
      if (has(placed, axis)) {
        throw InputError(fmt::format("the axis \"{}\" is given twice", axis),
                         "name it once, in --rows or in --columns");
      }
      placed.push_back(axis);
    }
  }
  return axes;
}

Section pivot_section(const Result& result, const Labels& labels, PivotAxes axes, Digits digits) {
  axes = completed(result, labels, std::move(axes));
  const Headings headings(result, labels);
  const bool chooses_batch = !has(axes.rows, "batch") && !has(axes.columns, "batch");
  const bool by_name = !result.suite.traits().compares_variations && !labels.by_axes() &&
                       result.suite.workloads.size() > 1;
  const auto row_of = [&](const TrialResult& trial) {
    const std::string name = by_name ? labels.without(trial, labels.axes().varying) : "";
    const std::string label(trim(name + ' ' + headings.of(trial, axes.rows)));
    return label.empty() ? "(base)" : label;
  };
  const auto column_of = [&](const TrialResult& trial) { return headings.of(trial, axes.columns); };

  const Trials trials = all_trials(result);
  const Metric* usual = nullptr;
  for (const TrialResult* trial : trials) {
    if (usual == nullptr) usual = compared_metric(result, *trial);
  }
  Section section{.table = Table{.columns = {{""}}}, .is_pivot = true};
  if (usual != nullptr) section.title = full_heading(column_for(*usual));
  if (usual != nullptr && chooses_batch && trials.front()->trial.parameters.has("batch")) {
    section.title += " at the best batch size";
  }
  std::unordered_map<std::string, size_t> places;
  std::vector<Trials> columns = group_by(trials, column_of);
  if (result.suite.traits().is_imported) std::stable_sort(columns.begin(), columns.end(), by_model);
  for (const Trials& column : columns) {
    const std::string heading = column_of(*column.front());
    places[heading] = section.table.columns.size();
    section.table.columns.push_back({heading.empty() ? "value" : heading, true});
  }
  const std::vector<Trials> rows = group_by(trials, row_of);
  if (rows.size() * places.size() > kMostPivotCells) {
    throw InputError(
        fmt::format("the pivot table would have {} rows of {} columns", rows.size(), places.size()),
        "choose fewer --columns, or leave out --rows and --columns and use --format csv");
  }
  for (const Trials& row : rows) {
    Names& cells = section.table.rows.emplace_back().cells;
    cells.assign(places.size() + 1, "-");
    cells[0] = row_of(*row.front());
    for (const Trials& cell : group_by(row, column_of)) {
      cells[places[column_of(*cell.front())]] =
          cell_text(result, cell, usual, chooses_batch, digits);
    }
  }
  return section;
}

}  // namespace trainmark
