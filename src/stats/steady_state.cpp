#include "stats/steady_state.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "stats/student.h"

namespace trainmark {
namespace {

using Series = std::span<const double>;

/// A short series says little about its own correlation, so that is blended with the usual one of
/// training steps.
constexpr double kUsualCorrelation = 0.7;
constexpr double kUsualCorrelationWeight = 20;  // In steps.
constexpr double kMostCorrelation = 0.95;
constexpr double kStoppingAllowance = 2;
constexpr size_t kFewestForInterval = 3;
constexpr size_t kBlocks = 6;
constexpr size_t kShortestBlock = 10;
constexpr double kStallFactor = 2;
constexpr size_t kMostLoneStalls = 2;
constexpr size_t kShortestBlockOfUneven = 4;

/// The steps before the series first stays at the level of its second half.
size_t detect_warmup(Series steps) {
  const size_t most = steps.size() / 2;
  const Series tail = steps.subspan(most);
  const double level = median(tail);
  const double noise = std::max(robust_deviation(tail), 0.005 * std::abs(level));
  const size_t window = std::clamp<size_t>(steps.size() / 10, 3, 9);
  for (size_t i = 0; i < most; ++i) {
    if (std::abs(steps[i] - level) > 2 * noise) continue;
    const Series ahead = steps.subspan(i, std::min(window, steps.size() - i));
    if (std::abs(median(ahead) - level) <= 1.5 * noise) return i;
  }
  return most;
}

/// The series without its outliers: a stall moves a median no more than any other slow step.
std::vector<double> without_outliers(Series steps, double centre) {
  const double reach = std::max(5 * robust_deviation(steps), 0.1 * std::abs(centre));
  std::vector<double> kept;
  for (const double step : steps) {
    if (std::abs(step - centre) <= reach) kept.push_back(step);
  }
  return kept;
}

double raw_correlation(Series steps) {
  const auto n = static_cast<double>(steps.size());
  const double centre = mean(steps);
  const double squares = variance(steps) * (n - 1);
  double products = 0;
  for (size_t i = 1; i < steps.size(); ++i) {
    products += (steps[i] - centre) * (steps[i - 1] - centre);
  }
  return squares > 0 ? products / squares : 0;
}

double lag_one_correlation(Series steps) {
  const auto n = static_cast<double>(steps.size());
  const double raw = raw_correlation(steps);
  const double unbiased = raw + (1 + 4 * raw) / n;
  const double blended =
      (n * unbiased + kUsualCorrelationWeight * kUsualCorrelation) / (n + kUsualCorrelationWeight);
  return std::clamp(blended, 0.0, kMostCorrelation);
}

/// A series is stopped when it looks calm, and a short one often looks calmer than it is.
double stopping_allowance(size_t steps) {
  return 1 + kStoppingAllowance / std::sqrt(std::max(static_cast<double>(steps), 12.0));
}

/// Half the interval of the median of a first-order autoregressive series.
double autoregressive_half_width(Series steps) {
  const auto n = static_cast<double>(steps.size());
  const double rho = lag_one_correlation(steps);
  // How many times the variance of independent steps' mean the mean and the median have.
  double of_mean = 1;
  double of_median = std::numbers::pi / 2;
  double power = rho;
  for (size_t lag = 1; lag < steps.size() && power > 1e-4; ++lag, power *= rho) {
    const double weight = 2 * (1 - static_cast<double>(lag) / n);
    of_mean += weight * power;
    of_median += weight * std::asin(power);
  }
  // Correlated steps lie closer to their own mean than to the true one.
  const double spread = variance(steps) * (n - 1) / (n - of_mean);
  const double degrees = std::max(2.0, n * (1 - rho * rho) / (1 + rho * rho) - 1);
  return stopping_allowance(steps.size()) * t_critical(0.025, degrees) *
         std::sqrt(spread * of_median / n);
}

/// Half the interval from the averages of a few long blocks, which sees slow waves too.
double block_half_width(Series steps, double (*average)(Series), size_t shortest) {
  const size_t length = steps.size() / kBlocks;
  if (length < shortest) return 0;
  std::vector<double> blocks;
  for (size_t i = 0; i < kBlocks; ++i) blocks.push_back(average(steps.subspan(i * length, length)));
  return t_critical(0.025, kBlocks - 1) * std::sqrt(variance(blocks) / kBlocks);
}

void give_interval(Estimate& estimate, double half) {
  if (estimate.value > 0) {
    // As a ratio, so that the interval of a time stays positive and can be inverted.
    const double ratio = 1 + half / estimate.value;
    estimate.low = estimate.value / ratio;
    estimate.high = estimate.value * ratio;
  } else {
    estimate.low = estimate.value - half;
    estimate.high = estimate.value + half;
  }
}

Estimate median_with_interval(Series steps) {
  Estimate estimate{.value = median(steps), .n = steps.size()};
  if (steps.size() < kFewestForInterval) return estimate;
  const std::vector<double> kept = without_outliers(steps, estimate.value);
  const Series usual = kept.size() < kFewestForInterval ? steps : Series(kept);
  const double blocks = block_half_width(steps, median, kShortestBlock);
  // Stalls all lie on one side, and push the median away from that of the other steps.
  give_interval(estimate, std::max(autoregressive_half_width(usual), blocks) +
                              std::abs(median(usual) - estimate.value));
  return estimate;
}

Estimate mean_with_interval(Series steps, std::optional<double> longest) {
  std::vector<double> kept(steps.begin(), steps.end());
  if (longest) std::erase_if(kept, [&](double step) { return step > *longest; });
  Estimate estimate{.value = mean(kept), .n = steps.size()};
  if (kept.size() < kFewestForInterval) return estimate;
  const double blocks = block_half_width(kept, mean, kShortestBlockOfUneven);
  // Where a long step is followed by short ones, the spread of single steps says little: it evens
  // out within a block. What is left is the part of a cycle at which the series was cut.
  if (blocks > 0 && raw_correlation(kept) < 0) {
    const double cut = (std::ranges::max(kept) - estimate.value) / static_cast<double>(kept.size());
    give_interval(estimate, stopping_allowance(kept.size()) * blocks + cut);
  } else {
    give_interval(estimate, std::max(autoregressive_half_width(kept), blocks));
  }
  return estimate;
}

/// Whether its thirds move one way, by more than the noise within the last explains.
bool is_drifting(Series steps) {
  const size_t third = steps.size() / 3;
  if (third < 2) return false;
  const double first = median(steps.first(third));
  const double middle = median(steps.subspan(third, third));
  const double last = median(steps.last(third));
  const double least = std::max(0.05 * std::abs(last), 4 * robust_deviation(steps.last(third)));
  const double share = (middle - last) / (first - last);
  return std::abs(first - last) > least && share > 0.15 && share < 1.15;
}

}  // namespace

SteadyState steady_state(Series steps, std::optional<size_t> warmup, Average average) {
  SteadyState state;
  if (steps.empty()) return state;
  state.warmup = std::min(warmup ? *warmup : detect_warmup(steps), steps.size() - 1);
  const Series rest = steps.subspan(state.warmup);
  const double stall = kStallFactor * std::abs(median(rest));
  state.stalls = std::ranges::count_if(rest, [&](double step) { return step > stall; });
  if (average == Average::mean && state.stalls > 0 && state.stalls <= kMostLoneStalls) {
    state.longest = stall;
  }
  state.usual = average == Average::median ? median_with_interval(rest)
                                           : mean_with_interval(rest, state.longest);
  state.drifting = is_drifting(rest);
  return state;
}

}  // namespace trainmark
