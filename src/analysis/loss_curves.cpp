#include "analysis/loss_curves.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "analysis/ranking.h"
#include "analysis/step_work.h"
#include "base/text.h"
#include "stats/summary.h"

namespace trainmark {
namespace {

constexpr double kUsualLossTolerance = 0.02;
constexpr size_t kMostStretches = 20;
constexpr size_t kShortestStretch = 4;
/// Many stretches are looked at, and each must be unlikely to alarm by chance.
constexpr double kJitterErrors = 4;

/// The mean loss while the samples after `from` and up to `to` were trained on.
double mean_loss(const LossCurve& curve, double from, double to) {
  double sum = 0;
  double last = 0;
  for (const LossPoint& point : curve) {
    sum += point.loss * std::max(std::min(point.samples, to) - std::max(last, from), 0.0);
    last = point.samples;
  }
  return sum / (to - from);
}

/// Each attempt's mean loss there.
std::vector<double> mean_losses(const LossCurves::Entry& entry, double from, double to) {
  std::vector<double> means;
  for (const LossCurve& curve : entry.attempts) means.push_back(mean_loss(curve, from, to));
  return means;
}

/// The ends of the spans in which the two can be compared: the points of the coarser curve.
std::vector<double> common_marks(const LossCurves::Entry& base, const LossCurves::Entry& other) {
  double end = HUGE_VAL;
  for (const LossCurves::Entry* entry : {&base, &other}) {
    for (const LossCurve& curve : entry->attempts) end = std::min(end, curve.back().samples);
  }
  const auto marks_of = [&](const LossCurves::Entry& entry) {
    std::vector<double> marks{0};
    for (const LossPoint& point : entry.attempts.front()) {
      if (point.samples > marks.back() && point.samples <= end) marks.push_back(point.samples);
    }
    return marks;
  };
  return std::min(marks_of(base), marks_of(other),
                  [](const auto& a, const auto& b) { return a.size() < b.size(); });
}

/// The standard deviation of the differences around their trend.
double jitter_of(std::span<const double> differences) {
  std::vector<double> jumps;
  for (size_t at = 1; at < differences.size(); ++at) {
    jumps.push_back(differences[at] - differences[at - 1]);
  }
  return jumps.empty() ? 0 : robust_deviation(jumps) / std::numbers::sqrt2;
}

std::optional<Notice> departure_of(const LossCurves::Entry& other, const LossCurves::Entry& base,
                                   double tolerance) {
  const std::vector<double> marks = common_marks(base, other);
  std::vector<double> differences;
  for (size_t at = 1; at < marks.size(); ++at) {
    differences.push_back(mean(mean_losses(other, marks[at - 1], marks[at])) -
                          mean(mean_losses(base, marks[at - 1], marks[at])));
  }
  const size_t count = differences.size();
  const size_t stretches = std::min(count / kShortestStretch, kMostStretches);
  for (size_t stretch = 0; stretch < stretches; ++stretch) {
    const size_t first = stretch * count / stretches;
    const size_t last = (stretch + 1) * count / stretches;
    // Jitter shrinks with the loss, so it is taken from the neighbourhood.
    const size_t reach = std::max<size_t>(last - first, 10);
    const size_t near = first - std::min(first, reach);
    const double jitter =
        jitter_of(std::span(differences).subspan(near, std::min(last + reach, count) - near));

    const std::vector<double> theirs = mean_losses(base, marks[first], marks[last]);
    const double usual = mean(theirs);
    const double own = mean(mean_losses(other, marks[first], marks[last]));
    const auto [low, high] = std::ranges::minmax(theirs);
    const double allowed = std::max(tolerance * std::abs(usual), high - low) +
                           kJitterErrors * jitter / std::sqrt(static_cast<double>(last - first));
    if (std::abs(own - usual) <= allowed) continue;
    const LossCurve& curve = other.attempts.front();
    const auto step = std::ranges::lower_bound(curve, marks[last], {}, &LossPoint::samples);
    return Notice{
        NoticeCode::learns_differently,
        fmt::format("it learns differently: by step {:.0f} its loss is {:.4g}, where {} has {:.4g} "
                    "over the same samples",
                    (step == curve.end() ? curve.back() : *step).step, own,
                    base.trial->trial.name.empty() ? "the base" : base.trial->trial.name, usual),
        fmt::format("that is beyond --loss-tolerance {:g}%{}", 100 * tolerance,
                    theirs.size() > 1 ? " and the spread of its repeats"
                                      : ", and --repeat would show how much chance explains")};
  }
  return std::nullopt;
}

}  // namespace

LossCurves loss_curves_of(const Result& result, const Trials& cell) {
  LossCurves curves{.counts_samples = true};
  Trials drawn;
  for (const TrialResult* trial : cell) {
    if (was_passed_over(result, *trial)) continue;
    LossCurves::Entry entry{trial};
    for (const Attempt& attempt : trial->attempts) {
      // One that missed its target has still learned something.
      const bool counts =
          attempt.outcome == Outcome::ok || attempt.reason.code == NoticeCode::target_missed;
      if (!counts || attempt.losses.empty()) continue;
      entry.attempts.push_back(attempt.losses);
      curves.counts_samples = curves.counts_samples && attempt.losses.back().samples > 0;
    }
    if (entry.attempts.empty()) continue;
    curves.entries.push_back(std::move(entry));
    drawn.push_back(trial);
  }
  if (const auto& named = result.suite.presentation.baseline) {
    std::stable_partition(curves.entries.begin(), curves.entries.end(),
                          [&](const LossCurves::Entry& entry) {
                            return entry.trial->trial.parameters.find("variation") == named;
                          });
  }
  if (curves.counts_samples) return curves;

  const StepWork work(drawn);
  // A log without steps has its lines counted instead, and then seems to end sooner.
  std::set<double> ends;
  for (const LossCurves::Entry& entry : curves.entries)
    ends.insert(entry.attempts.front().back().step);
  const bool counts_lines = ends.size() > 1 && *ends.rbegin() > 1.2 * *ends.begin();
  curves.is_unaligned = !work.is_known() || (counts_lines && logging_differs(drawn));
  for (LossCurves::Entry& entry : curves.entries) {
    const double scale = work.of(*entry.trial) *
                         static_cast<double>(count_of(entry.trial->trial.parameters, "batch"));
    curves.scales_steps = curves.scales_steps || scale != 1;
    for (LossCurve& curve : entry.attempts) {
      const double first = curve.front().step == 0 ? 1 : 0;  // Some logs count from 0.
      for (LossPoint& point : curve) point.samples = (point.step + first) * scale;
    }
  }
  return curves;
}

void compare_learning(Result& result) {
  const SuiteTraits& traits = result.suite.traits();
  if (!traits.compares_variations && !traits.measures_commits) return;
  const double tolerance = result.suite.presentation.loss_tolerance.value_or(kUsualLossTolerance);
  for (const Trials& cell : cells_of(result)) {
    const LossCurves curves = loss_curves_of(result, cell);
    for (size_t at = 1; at < curves.entries.size(); ++at) {
      const LossCurves::Entry& entry = curves.entries[at];
      const std::optional<Notice> warning =
          curves.is_unaligned
              ? Notice{NoticeCode::learning_unchecked,
                       "its loss was not held against the base's, since the log does not tell "
                       "which samples a line covers",
                       "--profile counts the samples"}
              : departure_of(entry, curves.entries.front(), tolerance);
      if (warning) add_once(result.trials[entry.trial - result.trials.data()].warnings, *warning);
    }
  }
}

}  // namespace trainmark
