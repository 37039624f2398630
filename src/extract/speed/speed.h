#pragma once

#include <string>
#include <string_view>

#include "extract/reading.h"

namespace trainmark {

/// The speed that a reader found in a log, before the warm-up is left out.
struct Speed {
  bool is_rate = true;  ///< Gives `throughput`, and not `step_seconds`.
  std::string unit;
  Scope scope = Scope::global;
  Samples printed;  ///< As a rate or in seconds: one value a step.
  /// The seconds for a step, or for a rate those for a token or a sample, with running averages
  /// undone. Empty if all that is known is the mean over the whole run, the last of `printed`.
  Samples paces;
  std::string source;
  Notices warnings;
};

/// The training losses that a reader found.
struct Losses {
  Samples printed;
  std::vector<double> steps;  ///< The counter of each, where it is known and only rises.
  double last = 0;
  size_t not_finite = 0;
  std::string source;
};

/// What a metric says of where it was found.
[[nodiscard]] std::string source_of(std::string_view what, std::string_view line);

/// The plan's own rule for this metric of a preset, or else a plain one.
[[nodiscard]] MetricRule preset_rule(const MetricPlan& plan, const std::string& name);

/// The median after the warm-up.
[[nodiscard]] Reading read_speed(const MetricPlan& plan, const Speed& speed);

[[nodiscard]] Reading read_loss(const MetricPlan& plan, const Losses& losses);

/// The pace of the second half, which a warm-up does not reach. There must be a value.
[[nodiscard]] double usual_pace(const Speed& speed);

/// "12.5 tokens/s" or "0.25 s a step", for a pace of this speed.
[[nodiscard]] std::string describe_pace(const Speed& speed, double pace);

}  // namespace trainmark
