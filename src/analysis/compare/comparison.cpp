#include "analysis/compare/comparison.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "analysis/compare/matching.h"
#include "analysis/compare/measurement.h"
#include "analysis/ranking.h"
#include "base/text.h"
#include "core/metric_table.h"
#include "core/users_metric.h"
#include "training/axes.h"

namespace trainmark {
namespace {

/// The chance of any false regression in one comparison, before the threshold lowers it further.
constexpr double kAlpha = 0.05;
/// Device memory is sampled, and holds caches and libraries that vary by this much.
constexpr Bytes kSampledMemoryNoise = mebibytes(32);

/// A user's metric is judged; one of ours is if the table of metrics says so.
bool is_gated(const Metric& metric, const Trial& trial) {
  const MetricDefinition* ours = find_definition(metric.name);
  const Gate gate = ours != nullptr ? ours->gate : Gate::commands;
  return gate == Gate::always || (gate == Gate::commands && trial.kind == WorkloadKind::command);
}

/// The trial's first metric leads.
std::vector<std::string> usual_metrics(const Result& result, const TrialResult& trial) {
  std::vector<std::string> names;
  if (const Metric* first = compared_metric(result, trial)) names.push_back(first->name);

  const bool has_live_memory = value_of(trial.metrics, "peak_memory_bytes").has_value();
  for (const Metric& metric : trial.metrics) {
    if (!metric.value || std::ranges::count(names, metric.name) > 0) continue;
    if (has_live_memory && metric.name == "peak_device_memory_bytes") continue;
    if (is_gated(metric, trial.trial)) names.push_back(metric.name);
  }
  return names;
}

bool has_no_answer(const TrialResult* trial) {
  return trial == nullptr || trial->outcome == Outcome::planned ||
         trial->outcome == Outcome::skipped || trial->outcome == Outcome::cancelled;
}

std::string title_of(const Match& match) {
  if (match.next == nullptr) return match.base->trial.name;
  if (!match.winners) return match.next->trial.name;
  std::vector<std::string> earlier;
  for (const std::string& axis : axis_names()) {
    const std::string value = match.base->trial.parameters.get(axis);
    if (is_searched_axis(axis) && value != match.next->trial.parameters.get(axis)) {
      earlier.push_back(fmt::format("{}={}", axis, value));
    }
  }
  return fmt::format("{} (was {})", match.next->trial.name, join(earlier, " "));
}

/// A difference whose verdict waits for the correction over all of them.
struct Candidate {
  Difference difference;
  std::optional<std::pair<Spread, Spread>> spreads;
  bool passed_over = false;
  std::string excuse;  ///< What else could explain the change.
};

/// Says so if the slower side had to share its device. Neighbours move all attempts of a run alike,
/// so no test over attempts can see that.
std::string busy_machine_in(const Match& match, const Difference& difference) {
  const bool regressed = difference.verdict == Judgement::regressed;
  const bool is_speed =
      kind_of(difference.metric) != MetricKind::level || difference.metric.unit == "s";
  if (!is_speed || (!regressed && difference.verdict != Judgement::improved)) return "";
  const Notices& warnings = (regressed ? match.next : match.base)->warnings;
  const auto busy = std::ranges::find_if(warnings, tells_of_neighbours);
  if (busy == warnings.end()) return "";
  return fmt::format("a busy machine could explain it: in the {} run, {}",
                     regressed ? "new" : "base", busy->cause);
}

/// Those of the trials that are compared. Of warnings that differ only in figures, the first.
void add_warnings_of(const char* side, const TrialResult* trial, std::vector<std::string>& all) {
  if (trial == nullptr) return;
  std::set<NoticeCode> said;
  for (const Notice& warning : trial->warnings) {
    if (!said.insert(warning.code).second && repeats_in_other_figures(warning.code)) continue;
    const std::string& name = trial->trial.name;
    add_once(all, fmt::format("{}{}{}: {}", side, name.empty() ? "" : ", ", name, warning.line()));
  }
}

class Comparer {
 public:
  Comparer(const Result& base, const Result& next, const ComparisonRules& rules)
      : base_(base), next_(next), rules_(rules) {}

  void add(const Match& match) {
    const auto is_ok = [](const TrialResult* t) {
      return t != nullptr && t->outcome == Outcome::ok;
    };
    if (!is_ok(match.base) || !is_ok(match.next)) {
      if (!match.passed_over) candidates_.push_back({by_outcome(match)});
      return;
    }
    std::vector<std::string> names = metrics_of(base_, *match.base);
    // Another batch or layout has other memory by choice.
    if (match.winners && rules_.metrics.empty()) names.resize(std::min<size_t>(names.size(), 1));
    for (const std::string& name : names) {
      const bool essential = !rules_.metrics.empty() || name == names.front();
      add_metric(match, name, essential);
    }
  }

  std::vector<Difference> conclude() {
    std::vector<double> p_values;
    for (const Candidate& candidate : candidates_) {
      if (candidate.spreads) p_values.push_back(candidate.difference.p_value.value_or(1));
    }
    const std::vector<bool> significant = significant_among(p_values, kAlpha);
    std::vector<Difference> differences;
    size_t tested = 0;
    for (auto& [difference, spreads, passed_over, excuse] : candidates_) {
      const bool is_noise = spreads && !significant[tested++];
      if (!excuse.empty()) {
        difference.verdict = Judgement::inconclusive;
        difference.note = excuse;
      } else if (is_noise && spreads && difference.verdict != Judgement::unchanged) {
        difference.verdict = Judgement::inconclusive;
        const size_t needed = repeats_to_show(spreads->first, spreads->second,
                                              kAlpha / static_cast<double>(p_values.size()));
        difference.repeats_needed = needed;
        difference.note = fmt::format("needs --repeat {}{}", needed,
                                      needed == kMostRepeatsAdvised ? " or more" : "");
      }
      if (passed_over && difference.verdict == Judgement::inconclusive) continue;
      differences.push_back(std::move(difference));
    }
    return differences;
  }

 private:
  [[nodiscard]] std::vector<std::string> metrics_of(const Result& result,
                                                    const TrialResult& trial) const {
    return rules_.metrics.empty() ? usual_metrics(result, trial) : rules_.metrics;
  }

  /// For a match with a side that is not `ok`.
  [[nodiscard]] Difference by_outcome(const Match& match) const {
    Difference difference{.name = title_of(match)};
    const auto show = [&](const Result& result, const TrialResult* trial) -> std::optional<double> {
      const auto names = trial != nullptr ? metrics_of(result, *trial) : std::vector<std::string>{};
      const auto found = names.empty() ? std::nullopt : measurement_of(*trial, names.front());
      if (!found) return std::nullopt;
      difference.metric = found->metric;
      return found->metric.value;
    };
    difference.base = show(base_, match.base);
    difference.next = show(next_, match.next);

    const bool ran = match.base != nullptr && match.base->outcome == Outcome::ok;
    if (match.next == nullptr) {
      difference.verdict = Judgement::removed;
    } else if (has_no_answer(match.next) && match.base != nullptr) {
      difference.verdict = ran ? Judgement::inconclusive : Judgement::unchanged;
    } else if (has_no_answer(match.base)) {
      difference.verdict = Judgement::added;
    } else if (ran) {
      difference.verdict = Judgement::broke;
    } else if (match.next->outcome == Outcome::ok) {
      difference.verdict = Judgement::fixed;
      difference.note = "was " + ending_of(*match.base);
    }
    if (match.next != nullptr && match.next->outcome != Outcome::ok) {
      difference.note = ending_of(*match.next);
      difference.hint = match.next->reason.hint;
    }
    return difference;
  }

  void add_metric(const Match& match, const std::string& name, bool essential) {
    std::optional<Measurement> before = measurement_of(*match.base, name);
    std::optional<Measurement> after = measurement_of(*match.next, name);
    const bool asked_for = match.base->trial.command && name != "peak_device_memory_bytes";
    if (!before || (!after && !essential && !asked_for)) return;
    Candidate candidate{.difference = Difference{.name = title_of(match)},
                        .passed_over = match.passed_over};
    Difference& difference = candidate.difference;
    const bool alike = after && are_alike(before->metric, after->metric);
    if (alike && match.winners) {
      before = across_batches(*before, *match.base);
      after = across_batches(*after, *match.next);
    }
    difference.metric = before->metric;
    difference.base = before->metric.value;
    difference.base_attempts = before->spread.n;
    if (alike) {
      measure_change(candidate, *before, *after);
      difference.may_hide_regression =
          essential && !match.passed_over && may_hide_regression(candidate);
      candidate.excuse = busy_machine_in(match, difference);
    } else {
      difference.verdict = Judgement::inconclusive;
      difference.note = after ? fmt::format("it is now in \"{}\", {}", after->metric.unit,
                                            name_of(after->metric.scope))
                              : "the new run did not measure it";
    }
    candidates_.push_back(std::move(candidate));
  }

  [[nodiscard]] bool may_hide_regression(const Candidate& candidate) const {
    const Difference& difference = candidate.difference;
    if (difference.verdict != Judgement::unchanged || !candidate.spreads) return false;
    auto [at_threshold, next] = *candidate.spreads;
    const double worse = difference.metric.better == Better::higher ? -1 : 1;
    at_threshold.mean += worse * rules_.threshold * std::abs(at_threshold.mean);
    return p_of_difference(at_threshold, next).value_or(1) > kAlpha;
  }

  /// Gives the verdict that holds if the change is significant.
  void measure_change(Candidate& candidate, const Measurement& before,
                      const Measurement& after) const {
    Difference& difference = candidate.difference;
    const double from = before.metric.value.value_or(0);
    const double change = after.metric.value.value_or(0) - from;
    difference.next = after.metric.value;
    difference.next_attempts = after.spread.n;
    if (from != 0 || change == 0) {
      difference.change_percent = change == 0 ? 0 : 100 * change / std::abs(from);
    }
    const double floor =
        before.metric.name == "peak_device_memory_bytes" ? kSampledMemoryNoise.value() : 0;
    if (std::abs(change) > std::max(floor, rules_.threshold * std::abs(from))) {
      const bool better = (change > 0) == (before.metric.better == Better::higher);
      difference.verdict = better ? Judgement::improved : Judgement::regressed;
    }
    // A prediction has no noise.
    if (base_.suite.traits().predicts && next_.suite.traits().predicts) return;
    difference.p_value = p_of_difference(before.spread, after.spread);
    candidate.spreads = {before.spread, after.spread};
  }

  const Result& base_;
  const Result& next_;
  const ComparisonRules& rules_;
  std::vector<Candidate> candidates_;
};

size_t failures_of(const TrialResult* trial) {
  if (trial == nullptr || trial->outcome != Outcome::ok) return 0;
  return std::count_if(trial->attempts.begin(), trial->attempts.end(),
                       [](const Attempt& attempt) { return attempt.outcome != Outcome::ok; });
}

}  // namespace

std::string_view name_of(Judgement judgement) {
  constexpr std::array<std::string_view, 8> kNames{
      "regressed", "broke", "inconclusive", "improved", "fixed", "unchanged", "added", "removed"};
  return kNames.at(static_cast<size_t>(judgement));
}

Comparison compare(const Result& base, const Result& next, ComparisonRules rules) {
  std::set<std::string> known;
  add_metric_names(base, known);
  add_metric_names(next, known);
  for (std::string& name : rules.metrics) {
    if (!known.contains(name)) name = choose("metric", name, {known.begin(), known.end()});
  }

  Comparison comparison{.base = base.run, .next = next.run, .rules = std::move(rules)};
  const std::vector<Match> matches = match_trials(base, next);
  if (auto warning = hardware_warning(base, next, matches)) comparison.warnings = {*warning};
  Comparer comparer(base, next, comparison.rules);
  bool any_shared = false;
  std::vector<Difference> newly_failing;
  for (const Match& match : matches) {
    comparer.add(match);
    if (!match.passed_over) {
      add_warnings_of("base", match.base, comparison.warnings);
      add_warnings_of("new", match.next, comparison.warnings);
    }
    any_shared = any_shared || (match.base != nullptr && match.next != nullptr);
    if (!match.winners && failures_of(match.next) > failures_of(match.base)) {
      const std::string note = fmt::format("{} of {} new attempts failed", failures_of(match.next),
                                           match.next->attempts.size());
      if (match.base != nullptr && match.base->outcome == Outcome::ok &&
          failures_of(match.base) == 0) {
        newly_failing.push_back(
            {.name = title_of(match), .verdict = Judgement::broke, .note = note});
      } else {
        comparison.warnings.push_back(title_of(match) + ": " + note);
      }
    }
  }
  if (!any_shared) comparison.warnings.emplace_back("the two runs have no trial in common");
  comparison.differences = comparer.conclude();
  comparison.differences.insert(comparison.differences.end(), newly_failing.begin(),
                                newly_failing.end());
  comparison.environment = environment_differences(base.run, next.run);
  return comparison;
}

bool fails(const Comparison& comparison, Judgement verdict) {
  return verdict == Judgement::regressed || verdict == Judgement::broke ||
         (comparison.rules.strict && verdict == Judgement::inconclusive);
}

bool compared_nothing(const Comparison& comparison) {
  return std::ranges::none_of(comparison.differences,
                              [](const Difference& entry) { return entry.base && entry.next; });
}

bool fails(const Comparison& comparison) {
  if (comparison.rules.strict && compared_nothing(comparison)) return true;
  return std::any_of(comparison.differences.begin(), comparison.differences.end(),
                     [&](const Difference& entry) { return fails(comparison, entry.verdict); });
}

}  // namespace trainmark
