#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/loss_curve.h"
#include "core/metric.h"
#include "core/metric_rule.h"
#include "core/outcome.h"
#include "extract/samples.h"

namespace trainmark {

/// A metric as it was read, or why it has no value.
struct Reading {
  Metric metric;
  std::optional<Failure> failure;
  Notices warnings;
  bool required = true;
  bool is_of_preset = false;
  std::vector<double> steps;  ///< Seconds of each, where the metric is a step's time.
  size_t warmup_steps = 0;
  LossCurve losses;  ///< Where the metric is the training loss.
};

/// Has the rule's name, unit, scope and direction, and no value yet.
[[nodiscard]] Reading empty_reading(const MetricRule& rule);

/// Has no value, for this reason.
[[nodiscard]] Reading missing(const MetricRule& rule, std::string cause, std::string hint = {});

/// The failure that a NaN or infinite sample of this metric means.
[[nodiscard]] Failure not_finite(const std::string& name, double sample);

/// The failure of a rule that leaves out all the samples that were found.
[[nodiscard]] Failure too_few(const MetricRule& rule, size_t found);

/// Reduces samples, of which there is at least one, as the rule says.
[[nodiscard]] Reading read_series(const MetricRule& rule, Series series, bool keep_values);

/// Fails a reading whose value is outside the rule's bounds.
void check_bounds(const MetricRule& rule, Reading& reading);

/// `steps` has the counter of each loss, or is empty.
[[nodiscard]] LossCurve curve_of(const Series& losses, std::span<const double> steps = {});

[[nodiscard]] bool is_loss(std::string_view name);

}  // namespace trainmark
