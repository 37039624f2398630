#include "stats/stopping_rule.h"

#include <algorithm>
#include <numeric>

namespace trainmark {
namespace {

/// So many steps after the warm-up, which took so long together.
struct Effort {
  size_t steps = 0;
  double seconds = 0;

  [[nodiscard]] bool reaches(const Effort& least) const {
    return steps >= least.steps && seconds >= least.seconds;
  }
};

// Each limit has a form for short steps and one for long steps; reaching either is enough.
constexpr Effort kSettlesAfter[] = {{12, 0.2}, {5, 10}, {1000, 0}};
/// A mean must also have the chance to see what happens only every so many steps.
constexpr Effort kMeanSettlesAfter[] = {{24, 1}, {12, 10}, {5, 60}, {1000, 0}};
constexpr Effort kDefaultBudget[] = {{30, 3}, {12, 20}, {5, 60}, {100'000, 0}};

constexpr size_t kFewestSteps = 3;

/// Another process of the same trial may well be this much faster.
constexpr double kRivalMargin = 1.15;

bool reaches_any(const Effort& effort, std::span<const Effort> limits) {
  return std::any_of(limits.begin(), limits.end(),
                     [&](const Effort& limit) { return effort.reaches(limit); });
}

bool is_within(const Estimate& estimate, double tolerance) {
  return estimate.low && estimate.high &&
         *estimate.high - *estimate.low <= 2 * tolerance * estimate.value;
}

/// Too slow even at its best, and no longer getting faster.
bool is_beaten(std::span<const double> measured, const SteadyState& state, Seconds rival) {
  const bool falling = measured.back() < 0.95 * measured.front() &&
                       std::is_sorted(measured.rbegin(), measured.rend());
  return !falling && !state.drifting && quantile(measured, 0.1) > kRivalMargin * rival.count();
}

}  // namespace

StoppingRule::StoppingRule(Precision wanted) : wanted_(wanted) {
  next_look_ = wanted_.warmup.value_or(wanted_.least_warmup) + wanted_.steps.value_or(kFewestSteps);
}

void StoppingRule::add(Seconds step) {
  steps_.push_back(step.count());
  if (verdict_ || steps_.size() < next_look_) return;
  verdict_ = wanted_.steps ? count(*wanted_.steps) : judge();
  // A look takes time in proportion to the series, so looks get rarer in the same proportion.
  next_look_ = steps_.size() + 1 + (wanted_.steps ? 0 : steps_.size() / 32);
}

SteadyState StoppingRule::state_after_warmup() const {
  const SteadyState state = steady_state(steps_, wanted_.warmup, wanted_.average);
  if (wanted_.warmup || state.warmup >= wanted_.least_warmup) return state;
  return steady_state(steps_, wanted_.least_warmup, wanted_.average);
}

std::optional<Verdict> StoppingRule::verdict_so_far() const {
  if (verdict_) return verdict_;
  if (steps_.size() < wanted_.warmup.value_or(1) + kFewestSteps) return std::nullopt;
  SteadyState state = state_after_warmup();
  if (state.usual.n < kFewestSteps) {
    state = steady_state(steps_, steps_.size() - kFewestSteps, wanted_.average);
  }
  return Verdict{state, Stop::out_of_steps};
}

std::optional<Verdict> StoppingRule::count(size_t wanted) const {
  const size_t spare = steps_.size() - wanted;
  if (steady_state(steps_, wanted_.warmup).warmup > spare) return std::nullopt;
  return Verdict{steady_state(steps_, spare, wanted_.average), Stop::counted};
}

std::optional<Verdict> StoppingRule::judge() const {
  const SteadyState state = state_after_warmup();
  const auto measured = std::span(steps_).subspan(state.warmup);
  if (measured.size() < kFewestSteps) return std::nullopt;
  const Effort effort{measured.size(), std::accumulate(measured.begin(), measured.end(), 0.0)};
  const bool known = !state.drifting && is_within(state.usual, wanted_.tolerance);
  const bool spent = wanted_.budget ? effort.seconds >= wanted_.budget->count()
                                    : reaches_any(effort, kDefaultBudget);

  // A stall that was left out of a mean may yet recur.
  const bool settles = wanted_.average == Average::median
                           ? reaches_any(effort, kSettlesAfter)
                           : reaches_any(effort, kMeanSettlesAfter) && !state.longest;

  const bool has_lasted = effort.seconds >= wanted_.least_time.count();
  if (known && (spent || (settles && has_lasted))) return Verdict{state, Stop::settled};
  if (wanted_.rival && is_beaten(measured, state, *wanted_.rival)) {
    return Verdict{state, Stop::beaten};
  }
  if (spent) return Verdict{state, Stop::out_of_time};
  return std::nullopt;
}

}  // namespace trainmark
