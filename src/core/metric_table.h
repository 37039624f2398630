#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "core/metric.h"

namespace trainmark {

/// What a metric's number counts. It decides how trials with different batches are ranked.
enum class MetricKind {
  rate,       ///< Work a second, such as tokens or samples.
  step_rate,  ///< Steps a second, whatever work a step does.
  step_time,  ///< The time of one step, whatever work it does.
  total,      ///< Summed over the whole attempt.
  level,      ///< Anything else: a size, a share, a loss.
};

/// Whether `compare` judges a metric when it is not told which. A trial's first is always judged.
enum class Gate {
  always,
  commands,  ///< Not for a model or a script, whose first metric or peak memory says the same.
  never,     ///< It varies with the machine's state, so it would fail a comparison by chance.
};

/// Where a script's time goes.
enum class Portion {
  none,
  of_step,  ///< These add up to `step_seconds`.
  apart,    ///< Seen, but in no step.
};

/// A metric that trainmark itself measures or predicts.
struct MetricDefinition {
  std::string_view name;
  std::string_view unit;
  Scope scope = Scope::global;
  MetricKind kind = MetricKind::level;
  Better better = Better::lower;
  Gate gate = Gate::commands;
  std::string_view heading;  ///< In tables and sentences; empty for the name.
  /// Above 0, a model's table has a column for it. A narrow terminal drops the highest first.
  int column = 0;
  std::string_view fit_column;  ///< Its heading in the table of `fit`; empty for no column.
  /// The documents of that command list it for every trial, as null if it was not measured.
  bool always_in_model = false;
  bool always_in_fit = false;
  bool always_in_profile = false;
  bool is_calibrated = false;  ///< `calibrate` shows it.
  Portion portion = Portion::none;
  std::string_view about;  ///< For the reference page.
};

/// In the order of columns and of documents.
[[nodiscard]] std::span<const MetricDefinition> metric_table();

/// Null for a name that is not in the table.
[[nodiscard]] const MetricDefinition* find_definition(std::string_view name);

/// The names of the metrics that a preset can give.
[[nodiscard]] std::vector<std::string> preset_metrics();

/// A metric of the table, as a single observation.
[[nodiscard]] Metric standard_metric(std::string_view name, std::optional<double> value);

}  // namespace trainmark
