#include "report/views/fit_view.h"

#include <algorithm>

#include "analysis/grouping.h"
#include "base/text.h"
#include "core/metric_table.h"
#include "report/views/labels.h"
#include "report/views/prediction_words.h"

namespace trainmark {
namespace {

constexpr const char* kNotYet = "not yet";
/// Of more trials than this, the table says it better than a sentence for each.
constexpr size_t kMostVerdicts = 4;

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

/// What the emulator's allocator reserved stands in place of the reserve, which follows from it.
/// A verbose table has the parts of the activations in place of their sum.
bool has_column(const Result& result, std::string_view metric, Detail detail) {
  const bool any_ran = any_has(result, "peak_reserved_bytes");
  if (metric == "peak_memory_bytes") return true;
  const bool splits = detail > Detail::brief && any_has(result, "logit_bytes");
  if (metric == "activation_bytes" && splits) return false;
  if (is_among(metric, {"logit_bytes", "saved_bytes", "temporary_bytes"})) return splits;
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

std::string fit_heading(const Result& result, Detail detail) {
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
  if (capacities.size() == 1 && !has_several)
    heading += fmt::format(" ({} a device)", capacities.front());
  heading += ":";
  if (!result.trials.empty() && result.trials.front().trial.is_script()) {
    heading += " " + result.suite.workloads.at(result.trials.front().trial.workload).name;
  }
  for (const auto& [name, value] : shown_constants(shown_axes(result).constant, detail)) {
    if (name == "gpu") continue;
    heading += name == "model" ? ' ' + value : fmt::format(" {}={}", name, value);
  }
  return heading;
}

/// A plain 0.00 would look like a fault.
std::string memory_cell(const TrialResult& trial, std::string_view part, double unit) {
  const auto bytes = value_of(trial.metrics, part);
  if (!bytes) return "-";
  if (*bytes / unit >= 0.005) return fmt::format("{:.2f}", *bytes / unit);
  if (*bytes > 0) return "<0.01";
  const bool trains = trial.trial.parameters.get("mode") != "infer";
  return part == "gradient_bytes" && trains ? kNotYet : "none";
}

Table fit_table(const Result& result, Detail detail) {
  const Axes axes = shown_axes(result);
  Table table;
  for (const std::string& axis : axes.varying) table.columns.push_back({axis});
  table.columns.push_back({"batch", true});
  const bool has_global_batch = shows_global_batch(result, all_trials(result));
  if (has_global_batch) table.columns.push_back({"global batch", true});
  table.keys = table.columns.size();
  table.columns.push_back({"fits"});
  std::vector<std::string_view> parts;
  for (const MetricDefinition& ours : metric_table()) {
    if (ours.fit_column.empty() || !has_column(result, ours.name, detail)) continue;
    const bool yields = ours.name == "peak_reserved_bytes";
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
    for (const std::string_view part : parts) cells.push_back(memory_cell(each, part, unit));
  }
  return table;
}

const char* rate_name(const Result& result) {
  return any_has(result, "tokens_per_second") ? "tokens_per_second" : "samples_per_second";
}

/// Of the trials that fit; null unless each of them has a predicted speed.
const TrialResult* fastest_of(const Result& result) {
  Trials fitting = all_trials(result);
  std::erase_if(fitting, [](const TrialResult* each) { return each->outcome != Outcome::ok; });
  const auto rate = [name = rate_name(result)](const TrialResult* each) {
    return value_of(each->metrics, name);
  };
  const bool are_known =
      std::ranges::all_of(fitting, [&](const TrialResult* each) { return rate(each).has_value(); });
  return fitting.size() > 1 && are_known ? std::ranges::max(fitting, {}, rate) : nullptr;
}

std::optional<Section> speed_section(const Result& result) {
  const Axes axes = shown_axes(result);
  const char* rate = rate_name(result);
  Section section{.title = "Predicted speed, without loading data"};
  std::vector<Column>& columns = section.table.columns;
  for (const std::string& axis : axes.varying) columns.push_back({axis});
  section.table.keys = columns.size() + 1;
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

Section memory_section(const Result& result, Detail detail) {
  const auto has = [&](std::string_view metric) { return has_column(result, metric, detail); };
  Section section{.title = fmt::format("Memory in {} on the fullest device{}",
                                       is_in_gibibytes(result) ? "GiB" : "MiB",
                                       has("weight_bytes") ? ", and what the peak is made of" : ""),
                  .table = fit_table(result, detail)};
  const auto explain = [&](bool holds, const char* sentence) {
    if (holds) section.legend.emplace_back(sentence);
  };
  explain(std::ranges::any_of(
              section.table.rows,
              [](const Row& row) { return std::ranges::count(row.cells, kNotYet) > 0; }),
          "Not yet: the peak comes before the gradients, which the backward pass makes as it frees "
          "activations.");
  explain(has("logit_bytes"),
          "Activations are logits, what is saved for backward, and temporaries.");
  explain(has("peak_reserved_bytes"),
          "On the emulated GPU, PyTorch's allocator reserved the peak and its cache.");
  explain(has("reserve_bytes"),
          "The reserve is on top of the peak, for the runtime and for fragmentation.");
  explain(has("offloaded_bytes"),
          "Host is what each device keeps in the host's memory, beside its peak.");
  return section;
}

/// "method=lora: The largest batch that fits is 8. Its predicted peak is 70.1 GiB of 79.2 GiB."
Statement fit_sentence(const Result& result, const TrialResult& trial, const Axes& axes) {
  const std::string subject = describe_axes(trial, axes.varying);
  const auto batch = trial.trial.parameters.find("batch");
  const Finding* finding = finding_of(result, trial);
  const std::string stop = finding != nullptr && finding->batch ? finding->stop : "";
  const auto capacity = value_of(trial.metrics, "capacity_bytes");
  Statement statement{
      fmt::format("{}{}. Its predicted peak is {}{}.", subject.empty() ? "" : subject + ": ",
                  !batch             ? "The script fits"
                  : stop == "memory" ? "The largest batch that fits is " + *batch
                                     : "Batch " + *batch + " fits",
                  format_bytes(value_of(trial.metrics, "peak_memory_bytes").value_or(0)),
                  capacity ? " of " + format_bytes(*capacity) : "")};
  if (stop == "max-batch") statement.details = {"--max-batch bounds this batch."};
  return statement;
}

/// A trial that does not fit has a cause, and often a remedy.
Statement obstacle_of(const TrialResult& trial, const Axes& axes) {
  const bool is_too_large = trial.outcome == Outcome::predicted_out_of_memory;
  Statement statement{fmt::format("{}{}: {}", label_of(trial, axes),
                                  is_too_large ? " does not fit" : "", trial.reason.cause)};
  if (!trial.reason.hint.empty()) statement.details = {trial.reason.hint};
  return statement;
}

void add_fit_answer(const Result& result, View& view) {
  const Axes axes = shown_axes(result);
  const bool are_few = result.trials.size() <= kMostVerdicts;
  if (!are_few) {
    view.answer.push_back(
        {fmt::format("{} of {} are predicted to fit.",
                     std::ranges::count(result.trials, Outcome::ok, &TrialResult::outcome),
                     plural(result.trials.size(), "trial"))});
    for (const Finding& finding : result.findings) {
      if (!finding.batch || !is_among(finding.stop, {"memory", "max-batch"})) continue;
      add_once(view.answer.back().details, finding.stop == "max-batch"
                                               ? "--max-batch bounds some of these batches."
                                               : "Each batch is the largest that fits.");
    }
  }
  if (const TrialResult* fastest = are_few ? nullptr : fastest_of(result)) {
    const Metric& rate = *find_metric(fastest->metrics, rate_name(result));
    view.answer.push_back(
        {fmt::format("The fastest of them is {}, at a predicted {} {}.", label_of(*fastest, axes),
                     describe_prediction(rate), rate.unit)});
  }
  std::vector<std::string> warnings;
  for (const TrialResult& each : result.trials) {
    if (!each.reason.cause.empty()) {
      (are_few ? view.answer : view.failures).push_back(obstacle_of(each, axes));
    } else if (are_few && each.outcome == Outcome::ok) {
      view.answer.push_back(fit_sentence(result, each, axes));
    }
    for (const Notice& warning : each.warnings) {
      const bool is_of_batch = warning.code == NoticeCode::expandable_helps ||
                               warning.code == NoticeCode::allocator_flushes ||
                               warning.code == NoticeCode::host_bound;
      add_once(warnings, (is_of_batch ? label_of(each, axes) + ": " : "") + warning.line());
    }
  }
  const bool is_unfinished =
      std::ranges::count(result.trials, Outcome::planned, &TrialResult::outcome) > 0;
  if (view.answer.empty() || is_unfinished) view.answer.push_back(tally(result));
  for (std::string& line : warnings) view.warnings.push_back({std::move(line)});
}

}  // namespace

void describe_fit(const Result& result, Detail detail, View& view) {
  view.constants = fit_heading(result, detail);
  view.sections.push_back(memory_section(result, detail));
  if (auto speed = speed_section(result)) view.sections.push_back(std::move(*speed));
  add_fit_answer(result, view);
}

}  // namespace trainmark
