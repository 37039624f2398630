#include "analysis/compare/commits.h"

#include <algorithm>

#include "analysis/ranking.h"
#include "base/text.h"
#include "base/units.h"
#include "stats/summary.h"

namespace trainmark {
namespace {

const TrialResult* row_of(const Result& result, int64_t commit) {
  const auto found = std::ranges::find(result.trials, static_cast<size_t>(commit),
                                       [](const TrialResult& row) { return row.trial.origin; });
  return found == result.trials.end() ? nullptr : &*found;
}

Judgement judgement_of(const Finding& finding) {
  if (finding.stop == "slower") return Judgement::regressed;
  if (finding.stop == "faster") return Judgement::improved;
  return finding.stop == "same" ? Judgement::unchanged : Judgement::inconclusive;
}

/// The finding in the terms of the metric, in which a slowdown raises a time.
Difference difference_of(const Result& result, const Finding& finding) {
  Difference difference{.name = result.suite.trials.at(finding.origin).name,
                        .verdict = judgement_of(finding),
                        .note = finding.note};
  if (finding.contrasts.empty()) return difference;
  const Contrast& contrast = finding.contrasts.front();
  const TrialResult* base = row_of(result, contrast.against);
  const Metric* metric = base != nullptr ? compared_metric(result, *base) : nullptr;
  if (metric == nullptr) return difference;
  const bool is_rate = metric->better == Better::higher;
  const auto change = [&](std::optional<double> speed) -> std::optional<double> {
    if (!speed || *speed <= -100) return std::nullopt;
    return is_rate || *speed == 0 ? *speed : 1e4 / (100 + *speed) - 100;
  };
  difference.metric = *metric;
  difference.base = is_rate ? contrast.speed_against : 1 / contrast.speed_against;
  difference.next = is_rate ? contrast.speed : 1 / contrast.speed;
  difference.change_percent = change(contrast.change_percent);
  difference.low_percent = change(is_rate ? contrast.low : contrast.high);
  difference.high_percent = change(is_rate ? contrast.high : contrast.low);
  difference.base_attempts = difference.next_attempts = difference.rounds = contrast.rounds;
  return difference;
}

/// One commit as a run of its own, which matches that of the other.
Result side_of(const Result& result, size_t commit) {
  Result side{result.run, result.suite, {result.trials.at(commit)}};
  Trial& trial = side.trials.front().trial;
  side.run.environment.set("git_commit", trial.parameters.get("commit"));
  side.run.environment.erase("git_changes");
  trial.parameters = {};
  trial.name = result.suite.workloads.front().name;
  return side;
}

/// The mean of a count that `--profile` records with each attempt; nothing if none has it.
std::optional<double> mean_count(const TrialResult& commit, const char* setting) {
  std::vector<double> counts;
  for (const Attempt* attempt : counted_attempts(commit)) {
    if (const auto count = parse_number(attempt->settings.get(setting))) counts.push_back(*count);
  }
  return counts.empty() ? std::nullopt : std::optional(mean(counts));
}

/// A commit that changes the batch size or the sequence length changes the speed and the memory
/// too, though none of its code got slower.
std::optional<std::string> work_warning(const Result& result, double threshold) {
  // Sequences differ in length, so even two attempts of one commit differ a little in tokens.
  constexpr double kNoiseOfTokens = 0.1;
  std::vector<std::string> differences;
  const auto check = [&](const char* setting, const char* unit, double allowed) {
    const auto base = mean_count(result.trials.at(0), setting);
    const auto next = mean_count(result.trials.at(1), setting);
    if (!base || !next || std::abs(*next - *base) <= allowed * *base) return;
    differences.push_back(
        fmt::format("{} {} against {}", format_number(*next), unit, format_number(*base)));
  };
  check("samples_per_step", "samples", threshold);
  check("tokens_per_step", "tokens", std::max(threshold, kNoiseOfTokens));
  if (differences.empty()) return std::nullopt;
  return fmt::format("the work in a step differs ({}), which may explain any change",
                     join(differences, ", and "));
}

}  // namespace

bool is_one_run_of_commits(const Result& result) {
  const Suite& suite = result.suite;
  const auto is_commit = [&](int64_t place) {
    return place >= 0 && place < std::ssize(suite.trials);
  };
  const auto fits = [&](const Finding& finding) {
    return finding.origin < suite.trials.size() && std::ranges::all_of(finding.ties, is_commit) &&
           (finding.contrasts.empty() ? finding.stop != "slower"
                                      : is_commit(finding.contrasts.front().against));
  };
  return suite.commits() != nullptr && suite.workloads.size() == 1 &&
         (suite.traits().seeks_culprits || result.trials.size() == 2) &&
         std::ranges::all_of(result.findings, fits);
}

Comparison compare_commits(const Result& result) {
  const Commits& commits = *result.suite.commits();
  ComparisonRules rules{.strict = commits.strict};
  if (commits.threshold) rules.threshold = *commits.threshold;
  Comparison comparison = compare(side_of(result, 0), side_of(result, 1), rules);
  comparison.speed_threshold = commits.least_change();
  if (const auto warning = work_warning(result, commits.least_change())) {
    comparison.warnings.push_back(*warning);
  }
  if (comparison.differences.empty()) return comparison;
  Difference& first = comparison.differences.front();
  if (!first.base || !first.next) {
    // Here that means that neither commit runs.
    if (first.verdict == Judgement::unchanged) first.verdict = Judgement::inconclusive;
    return comparison;
  }

  const Finding finding = result.findings.empty() ? Finding{.origin = 1} : result.findings.front();
  Difference paired = difference_of(result, finding);
  if (paired.rounds > 0) {
    paired.name = first.name;
    first = std::move(paired);
  } else {
    first.verdict = Judgement::inconclusive;
    first.repeats_needed.reset();
  }
  if (first.verdict == Judgement::inconclusive) {
    first.note = !finding.remedy.empty()
                     ? "the rounds so far do not tell; it needs " + finding.remedy
                 : finding.stop.empty() ? "the run has not ended"
                                        : "a side kept failing, or gave no value above 0";
  }
  return comparison;
}

Blame blame_of(const Result& result) {
  Blame blame{.attempts = 2 * result.matches};
  for (const TrialResult& row : result.trials) {
    blame.attempts += row.attempts.size();
    if (row.outcome != Outcome::ok && row.outcome != Outcome::cancelled) {
      blame.skipped.push_back(&row);
    }
  }
  const std::vector<Trial>& commits = result.suite.trials;
  for (const Finding& finding : result.findings) {
    if (finding.stop != "slower") {
      blame.rest = difference_of(result, finding);
      blame.remedy = finding.remedy;
      if (finding.stop == "failure") blame.rest->verdict = Judgement::broke;
      continue;
    }
    Culprit& culprit = blame.culprits.emplace_back(
        Culprit{&commits.at(finding.origin), &commits.at(finding.contrasts.at(0).against)});
    for (const int64_t commit : finding.ties) culprit.untested.push_back(&commits.at(commit));
    culprit.difference = difference_of(result, finding);
  }
  blame.has_answer =
      !blame.culprits.empty() || (blame.rest && blame.rest->verdict == Judgement::unchanged);
  return blame;
}

}  // namespace trainmark
