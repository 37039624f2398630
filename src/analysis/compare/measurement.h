#pragma once

#include <optional>
#include <set>
#include <string>

#include "analysis/result.h"
#include "stats/difference.h"

namespace trainmark {

/// One metric of a trial, with the spread of the attempts behind it.
struct Measurement {
  Metric metric;  ///< Has a value.
  Spread spread;
};

/// Nothing unless the trial is `ok` and has a value of that name.
[[nodiscard]] std::optional<Measurement> measurement_of(const TrialResult& trial,
                                                        const std::string& metric);

/// A step time or a rate of steps as samples a second, which alone compares across batch sizes.
/// Any other metric stays as it is.
[[nodiscard]] Measurement across_batches(Measurement measurement, const TrialResult& trial);

/// Of every metric that has a value in some trial.
void add_metric_names(const Result& result, std::set<std::string>& names);

/// What the trial ran on: its own device, or else the run's. Empty where unknown.
[[nodiscard]] std::string hardware_of(const Result& result, const TrialResult& trial);

}  // namespace trainmark
