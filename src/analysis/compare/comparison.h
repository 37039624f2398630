#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/compare/circumstances.h"

namespace trainmark {

enum class Judgement { regressed, broke, inconclusive, improved, fixed, unchanged, added, removed };

[[nodiscard]] std::string_view name_of(Judgement judgement);

/// One metric of one trial, before and after.
struct Difference {
  std::string name;
  Metric metric;  ///< Its name, unit, scope and direction; no name where neither side has one.
  std::optional<double> base;
  std::optional<double> next;
  std::optional<double> change_percent;
  size_t base_attempts = 0;
  size_t next_attempts = 0;
  std::optional<double> p_value;  ///< Before the correction for the number of comparisons.
  Judgement verdict = Judgement::unchanged;
  /// It is `unchanged`, but the attempts do not show that it lost less than the threshold.
  bool may_hide_regression = false;
  std::optional<size_t> repeats_needed;
  std::string note;  ///< Why it broke, or could not be judged.
  std::string hint;  ///< What may mend a new side that did not run.
  /// Where the sides took turns: their rounds, and the 95% interval of the change.
  size_t rounds = 0;
  std::optional<double> low_percent;
  std::optional<double> high_percent;
};

struct ComparisonRules {
  double threshold = 0.05;
  bool strict = false;
  /// Empty: each trial's speed and memory, and every metric that the user asked of a command.
  std::vector<std::string> metrics;
};

struct Comparison {
  RunInfo base;
  RunInfo next;
  ComparisonRules rules;
  std::vector<Difference> differences;
  std::vector<SettingDifference> environment;
  std::vector<std::string> warnings;
  /// Where the sides took turns, the threshold of the first metric.
  std::optional<double> speed_threshold;
};

/// See docs/compare.md. Throws InputError for a metric in the rules that no trial has.
[[nodiscard]] Comparison compare(const Result& base, const Result& next, ComparisonRules rules);

/// Whether no metric has a value on both sides.
[[nodiscard]] bool compared_nothing(const Comparison& comparison);

/// Whether this verdict fails the gate.
[[nodiscard]] bool fails(const Comparison& comparison, Judgement verdict);
[[nodiscard]] bool fails(const Comparison& comparison);

}  // namespace trainmark
