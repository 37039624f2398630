#include "report/views/labels.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "core/metric_table.h"
#include "training/axes.h"
#include "training/point.h"

namespace trainmark {
namespace {

constexpr size_t kMostListed = 3;

bool unit_is_in_value(const Metric& metric) {
  const std::string& unit = metric.unit;
  return unit == "bytes" || unit == "s" || unit == "fraction" || unit == "x";
}

/// Down to the place of a third of the interval's arm, and at least two. Nothing without an
/// interval, or with one so narrow that it supports all the usual digits.
std::optional<int> supported_digits(const Metric& metric, double value) {
  if (!metric.low || !metric.high) return std::nullopt;
  const double arm = (*metric.high - *metric.low) / 2;
  const double digits =
      std::floor(std::log10(std::abs(value))) - std::floor(std::log10(arm / 3)) + 1;
  return std::isfinite(digits) && digits < 5 ? std::optional(std::max(2, static_cast<int>(digits)))
                                             : std::nullopt;
}

}  // namespace

Column column_for(const Metric& metric) {
  Column column{metric.name, true};
  const MetricDefinition* ours = find_definition(metric.name);
  // A user's metric may have one of our names too, and then it has no unit.
  if (ours != nullptr && !ours->heading.empty() && !metric.unit.empty()) {
    column.heading = ours->heading;
  }
  if (metric.name == "throughput" && metric.unit == "it/s") column.heading = "step rate";
  std::vector<std::string> notes;
  if (!metric.unit.empty() && !unit_is_in_value(metric) && !column.heading.ends_with(metric.unit)) {
    notes.push_back(metric.unit);
  }
  const bool is_rate = contains(metric.unit, "/s");
  if (metric.scope == Scope::unknown) {
    notes.emplace_back(metric.unit.empty() ? "unit and scope unknown" : "scope unknown");
  } else if (metric.unit != "fraction" && (is_rate || metric.scope == Scope::per_device)) {
    notes.emplace_back(name_of(metric.scope));
  }
  column.note = join(notes, ", ");
  return column;
}

Digits digits_for(Detail detail) {
  return detail <= Detail::brief ? Digits::supported : Digits::usual;
}

std::string format_value(const Metric& metric, double value, Digits digits) {
  if (metric.unit == "bytes") return format_bytes(value);
  if (metric.unit == "fraction") return fmt::format("{:.1f}%", 100 * value);
  if (metric.unit == "x") return fmt::format("{:.2f}x", value);
  const std::optional<int> most =
      digits == Digits::supported ? supported_digits(metric, value) : std::nullopt;
  if (metric.unit == "s" && value >= 0) {
    return format_duration(Seconds(value), std::min(most.value_or(3), 3));
  }
  if (most) return format_significant(value, *most);
  // Users know their own metrics with two decimals, from their logs.
  const bool users = metric.unit.empty() && std::abs(value) >= 10 && std::abs(value) < 1e6;
  return users ? fmt::format("{:.2f}", value) : format_number(value);
}

std::string describe_value(const Metric& metric, Digits digits) {
  const Column column = column_for(metric);
  const std::string value = metric.value ? format_value(metric, *metric.value, digits) : "unknown";
  const bool heading_is_unit = !metric.unit.empty() && column.heading == metric.unit;
  const std::string text =
      heading_is_unit ? value + ' ' + column.heading : column.heading + ' ' + value;
  return column.note.empty() ? text : text + " (" + column.note + ")";
}

std::string format_interval(const Metric& metric, Digits digits) {
  if (!metric.value || !metric.low || !metric.high || *metric.value == 0) return "";
  const double arm = std::max(*metric.high - *metric.value, *metric.value - *metric.low);
  const double percent = 100 * arm / std::abs(*metric.value);
  const double shorter = *metric.high - *metric.low - arm;
  if (percent >= 50 || (percent >= 10 && shorter < 0.8 * arm)) {
    return format_value(metric, *metric.low, digits) + " to " +
           format_value(metric, *metric.high, digits);
  }
  return fmt::format("±{:.{}f}%", percent, percent < 9.95 ? 1 : 0);
}

std::string format_percent(double percent) {
  if (std::abs(percent) < 0.05) return "0";
  return fmt::format("{:.{}f}", percent, std::abs(percent) < 9.95 ? 1 : 0);
}

std::string describe_axes(const TrialResult& trial, const std::vector<std::string>& axes) {
  std::vector<std::string> words;
  for (const std::string& axis : axes) {
    const auto value = axis_value(trial, axis);
    if (!value || value->empty()) continue;
    const bool speaks_for_itself = axis == "model" || axis == "hardware" || axis == "variation";
    words.push_back(speaks_for_itself ? *value : axis + '=' + *value);
  }
  return join(words, " ");
}

Properties shown_constants(Properties constant, Detail detail) {
  if (detail == Detail::verbose) return constant;
  constant = without_implied_axes(std::move(constant));
  if (constant.get("allocator") == "default") constant.erase("allocator");
  if (constant.get("task") == "causal-lm") constant.erase("task");
  constant.erase("device");  // The hardware says it.
  return constant;
}

bool shows_global_batch(const Result& result, const Trials& trials) {
  // Other tools' results may not say how they accumulated, or name a layout that we do not have.
  return !result.suite.traits().is_imported &&
         std::ranges::any_of(trials, [](const TrialResult* each) {
           return count_of(each->trial.parameters, "devices") > 1 && global_batch_of(each->trial);
         });
}

std::string format_global_batch(const TrialResult& trial) {
  const std::optional<double> samples = global_batch_of(trial.trial);
  return samples ? fmt::format("{:.0f}", *samples) : "-";
}

Labels::Labels(const Result& result)
    : result_(result),
      axes_(axes_of(all_trials(result))),
      by_axes_(!result.suite.traits().has_named_entries &&
               std::all_of(result.trials.begin(), result.trials.end(), is_model_trial)) {
  for (const std::string& axis : axes_.varying) {
    if (axis == "hardware" || axis == "run") places_.push_back(axis);
  }
}

std::string Labels::of(const TrialResult& trial) const {
  if (by_axes_ && !axes_.varying.empty()) return describe_axes(trial, axes_.varying);
  const std::string name = trial.trial.name.empty() ? "(base)" : trial.trial.name;
  return places_.empty() ? name : name + " on " + describe_axes(trial, places_);
}

std::string Labels::without(const TrialResult& trial, const std::vector<std::string>& axes) const {
  std::vector<std::string> rest = axes_.varying;
  for (const std::string& axis : axes) std::erase(rest, axis);
  std::string words = describe_axes(trial, rest);
  const std::vector<Workload>& workloads = result_.suite.workloads;
  if (by_axes_ || workloads.size() < 2 || trial.trial.workload >= workloads.size()) return words;
  const std::string& name = workloads[trial.trial.workload].name;
  return contains(words, name) ? words : std::string(trim(name + ' ' + words));
}

std::string Labels::of(const Trials& trials) const {
  if (trials.size() > 1 && trials.size() == result_.trials.size()) return "every trial";
  std::vector<std::string> names(trials.size());
  for (size_t at = 0; at < std::min(trials.size(), kMostListed); ++at) names[at] = of(*trials[at]);
  return list_some(names);
}

std::string list_some(std::vector<std::string> names) {
  const size_t more = names.size() - std::min(names.size(), kMostListed);
  names.resize(names.size() - more);
  return join(names, ", ") + (more > 0 ? fmt::format(" and {} more", more) : "");
}

std::vector<std::string> searched_axes(const Result& result) {
  std::vector<std::string> axes;
  for (const Axis& axis : axes_as_listed()) {
    if (is_searched_axis(axis.name, result.suite.settings.global_batch.has_value()))
      axes.push_back(axis.name);
  }
  return axes;
}

std::vector<std::string> scaled_axes(const Result& result, const TrialResult& trial) {
  std::vector<std::string> axes = searched_axes(result);
  axes.emplace_back("devices");
  if (!is_searched(result, trial)) std::erase(axes, "batch");
  return axes;
}

}  // namespace trainmark
