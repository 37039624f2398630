#pragma once

// The words that every format uses for metrics and trials.

#include <string>
#include <vector>

#include "analysis/grouping.h"
#include "report/formats/table.h"

namespace trainmark {

/// "tokens/s" over "global", "peak memory" over "per-device", or a user's name over its unit.
[[nodiscard]] Column column_for(const Metric& metric);

enum class Digits {
  usual,
  supported,  ///< No more than the metric's interval supports: 12,480 ± 4,000 is "12,000".
};

/// Answers and brief tables are rounded. Other tables keep the digits that people paste and parse.
[[nodiscard]] Digits digits_for(Detail detail);

/// A value of this metric as it stands under that heading: "12,480", "1.21 GiB", "34.5 ms",
/// "41.0%".
[[nodiscard]] std::string format_value(const Metric& metric, double value,
                                       Digits digits = Digits::usual);

/// The value with all that is needed to read it: "12,480 tokens/s (global)", "loss 2.31".
[[nodiscard]] std::string describe_value(const Metric& metric, Digits digits = Digits::usual);

/// The longer arm of the interval, "±1.2%". A lopsided or very wide one is a range, "4,100 to
/// 9,300". Empty where there is none.
[[nodiscard]] std::string format_interval(const Metric& metric, Digits digits = Digits::usual);

/// "113", "-4.2", "0".
[[nodiscard]] std::string format_percent(double percent);

/// "method=lora batch=8", for those of the axes that the trial has.
[[nodiscard]] std::string describe_axes(const TrialResult& trial,
                                        const std::vector<std::string>& axes);

/// Only a verbose report names the axes that are at their usual value. A page lists them below.
[[nodiscard]] Properties shown_constants(Properties constant, Detail detail);

/// Whether a table of these trials has the global batch: some model runs on several devices.
[[nodiscard]] bool shows_global_batch(const Result& result, const Trials& trials);

/// The samples of a step over all replicas and micro-batches; "-" where that is not known.
[[nodiscard]] std::string format_global_batch(const TrialResult& trial);

/// Names the trials of one result as briefly as tells them apart.
class Labels {
 public:
  explicit Labels(const Result& result);

  [[nodiscard]] const Axes& axes() const { return axes_; }
  /// Whether trials are known by their axes, as those of models are, and not by their names.
  [[nodiscard]] bool by_axes() const { return by_axes_; }
  /// Which of "hardware" and "run" vary.
  [[nodiscard]] const std::vector<std::string>& places() const { return places_; }

  [[nodiscard]] std::string of(const TrialResult& trial) const;
  /// For all the trials that differ from this one only in those axes. May be empty.
  [[nodiscard]] std::string without(const TrialResult& trial,
                                    const std::vector<std::string>& axes) const;
  /// "a, b and 3 more".
  [[nodiscard]] std::string of(const Trials& trials) const;

 private:
  const Result& result_;
  Axes axes_;
  bool by_axes_;
  std::vector<std::string> places_;
};

/// "a, b, c and 3 more".
[[nodiscard]] std::string list_some(std::vector<std::string> names);

/// The axes that a search chooses.
[[nodiscard]] std::vector<std::string> searched_axes(const Result& result);

/// The axes along which this trial's speed-up is taken.
[[nodiscard]] std::vector<std::string> scaled_axes(const Result& result, const TrialResult& trial);

}  // namespace trainmark
