#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <iostream>
#include <random>

#include "stats/stopping_rule.h"

namespace trainmark {
namespace {

/// Step times around a known median, with correlation, a slow start and stalls.
struct Process {
  double step = 0.05;
  double noise = 0.05;
  double correlation = 0.7;
  double stall_rate = 0.02;
};

std::function<double()> steps_of(const Process& process, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  double state = normal(random);
  double excess = std::uniform_real_distribution(0.7, 2.0)(random);
  const double decay = std::uniform_real_distribution(0.2, 0.7)(random);
  return [=]() mutable {
    const double rho = process.correlation;
    state = rho * state + std::sqrt(1 - rho * rho) * normal(random);
    const double stall = std::bernoulli_distribution(process.stall_rate)(random) ? 5 : 1;
    const double step = process.step * std::exp(process.noise * state) * (1 + excess) * stall;
    excess *= decay;
    return step;
  };
}

struct Stopped {
  Verdict verdict;
  size_t steps = 0;
  double seconds = 0;
};

Stopped run_rule(const Precision& wanted, const std::function<double()>& next) {
  StoppingRule rule(wanted);
  Stopped stopped;
  while (!rule.verdict()) {
    const double step = next();
    rule.add(Seconds(step));
    ++stopped.steps;
    stopped.seconds += step;
  }
  stopped.verdict = rule.verdict().value_or(Verdict{});
  return stopped;
}

std::function<double()> listed_then(std::vector<double> first, double rest) {
  return [first = std::move(first), rest, i = size_t{0}]() mutable {
    return i < first.size() ? first[i++] : rest;
  };
}

/// Prints the figures of docs/measuring.md, and returns how often the interval held the truth.
double coverage(const std::string& label, const Process& process,
                const std::function<Estimate(const std::function<double()>&)>& estimate) {
  constexpr unsigned kSeries = 1000;
  double covered = 0;
  std::vector<double> widths;
  std::vector<double> lengths;
  for (unsigned seed = 0; seed < kSeries; ++seed) {
    const Estimate found = estimate(steps_of(process, seed));
    const double low = found.low.value_or(NAN);
    const double high = found.high.value_or(NAN);
    covered += low <= process.step && process.step <= high ? 1 : 0;
    widths.push_back(50 * (high - low) / found.value);
    lengths.push_back(static_cast<double>(found.n));
  }
  std::cout << label << ", noise " << 100 * process.noise << "%: covers " << 100 * covered / kSeries
            << "%, half width " << median(widths) << "%, " << median(lengths) << " steps\n";
  return covered / kSeries;
}

TEST(Summary, QuantilesInterpolate) {
  const std::vector<double> values{4, 1, 3, 2};
  EXPECT_DOUBLE_EQ(median(values), 2.5);
  EXPECT_DOUBLE_EQ(quantile(values, 0), 1);
  EXPECT_DOUBLE_EQ(quantile(values, 0.9), 3.7);
  EXPECT_DOUBLE_EQ(quantile(values, 1), 4);
}

TEST(Summary, AttemptsGetStudentsInterval) {
  const Estimate estimate = over_attempts(std::vector<double>{98, 100, 102});
  EXPECT_DOUBLE_EQ(estimate.value, 100);
  EXPECT_NEAR(estimate.high.value_or(0), 100 + 4.3027 * 2 / std::sqrt(3), 1e-3);
  EXPECT_EQ(over_attempts(std::vector<double>{1, 100}).low, 0);
  EXPECT_EQ(over_attempts(std::vector<double>{7}).low, std::nullopt);
}

TEST(SteadyState, FindsTheWarmUpAndCountsStalls) {
  std::vector<double> steps{34, 1.9, 1.4};
  for (int i = 0; i < 30; ++i) steps.push_back(i == 20 ? 6 : 1 + 0.01 * (i % 3 - 1));
  const SteadyState state = steady_state(steps);
  EXPECT_EQ(state.warmup, 3U);
  EXPECT_EQ(state.stalls, 1U);
  EXPECT_DOUBLE_EQ(state.usual.value, 1);
  EXPECT_FALSE(state.drifting);
  EXPECT_EQ(steady_state(steps, 10).usual.n, 23U);
}

TEST(SteadyState, ALongSlowStretchWithOneFastStepIsAllWarmUp) {
  std::vector<double> steps(100, 1.0);
  std::fill_n(steps.begin(), 30, 1.5);
  steps[4] = 1;
  EXPECT_EQ(steady_state(steps).warmup, 30U);
}

TEST(SteadyState, ASeriesThatKeepsMovingIsDrifting) {
  for (const double rate : {0.99, 1.01}) {
    std::vector<double> steps{1};
    while (steps.size() < 60) steps.push_back(steps.back() * rate);
    EXPECT_TRUE(steady_state(steps).drifting) << rate;
  }
}

TEST(SteadyState, ShortAndDegenerateSeriesGiveFiniteAnswers) {
  EXPECT_EQ(steady_state(std::vector<double>{2}).usual.value, 2);
  EXPECT_EQ(steady_state(std::vector<double>{2, 1}).usual.low, std::nullopt);
  EXPECT_EQ(steady_state(std::vector<double>(20, 0.0)).usual.high, 0);
  EXPECT_EQ(steady_state(std::vector<double>(20, 0.1)).usual.low, 0.1);
}

TEST(SteadyState, TheIntervalCoversTheTruthForCorrelatedSteps) {
  for (const size_t length : {15, 30, 100, 300}) {
    const auto estimate = [&](const std::function<double()>& next) {
      std::vector<double> steps;
      while (steps.size() < length) steps.push_back(next());
      return steady_state(steps).usual;
    };
    EXPECT_GE(coverage("length " + std::to_string(length), {}, estimate), 0.9);
  }
}

TEST(StoppingRule, TheIntervalOfAMeanCoversTheTruthWhereTheRuleStops) {
  const auto estimate = [](const std::function<double()>& next) {
    return run_rule({.average = Average::mean}, next).verdict.state.usual;
  };
  for (const double noise : {0.01, 0.03, 0.1}) {
    EXPECT_GE(coverage("mean, 50 ms", {.noise = noise, .stall_rate = 0}, estimate), 0.9);
  }
}

TEST(StoppingRule, MeasuresAsLongAsSensorsNeed) {
  EXPECT_LT(run_rule({}, listed_then({}, 0.01)).seconds, 0.5);
  EXPECT_NEAR(run_rule({.least_time = Seconds(1)}, listed_then({}, 0.01)).seconds, 1.05, 0.05);
}

TEST(StoppingRule, AMeanHoldsTheStepsThatWaitForALoader) {
  for (const size_t period : {2, 4, 8}) {
    // So many workers, of which each makes a batch while the others' are used up.
    const auto next = [period, at = size_t{0}]() mutable {
      return ++at % period == 0 ? 0.2 : 0.02;
    };
    const Estimate found = run_rule({.average = Average::mean}, next).verdict.state.usual;
    const double truth = 0.02 + 0.18 / static_cast<double>(period);
    EXPECT_NEAR(found.value, truth, 0.1 * truth);
    EXPECT_LE(found.low, truth);
    EXPECT_GE(found.high, truth);
  }
}

TEST(StoppingRule, TheIntervalStillCoversTheTruthWhereTheRuleStops) {
  const auto estimate = [](const std::function<double()>& next) {
    return run_rule({}, next).verdict.state.usual;
  };
  for (const double noise : {0.01, 0.02, 0.03, 0.05, 0.1}) {
    EXPECT_GE(coverage("rule, 50 ms", {.noise = noise}, estimate), 0.9);
  }
  EXPECT_GE(coverage("rule, 10 ms", {.step = 0.01}, estimate), 0.9);
  EXPECT_GE(coverage("rule, 10 s", {.step = 10, .noise = 0.01}, estimate), 0.9);
  EXPECT_GE(coverage("rule, independent", {.correlation = 0}, estimate), 0.9);
}

TEST(StoppingRule, QuietStepsSettleSoon) {
  const Stopped stopped = run_rule({}, listed_then({0.3, 0.14}, 0.1));
  EXPECT_EQ(stopped.verdict.stop, Stop::settled);
  EXPECT_EQ(stopped.verdict.state.warmup, 2U);
  EXPECT_LT(stopped.steps, 25U);
}

TEST(StoppingRule, TheDefaultBudgetSuitsShortAndLongSteps) {
  const Stopped quick = run_rule({.tolerance = 1e-6}, steps_of({.step = 0.01}, 1));
  EXPECT_EQ(quick.verdict.stop, Stop::out_of_time);
  EXPECT_LT(quick.seconds, 4);
  const Stopped slow = run_rule({.tolerance = 1e-6}, steps_of({.step = 10, .stall_rate = 0}, 1));
  EXPECT_EQ(slow.verdict.stop, Stop::out_of_time);
  EXPECT_GE(slow.verdict.state.usual.n, 5U);
  EXPECT_LT(slow.seconds, 200);
}

TEST(StoppingRule, CompilingIsNotChargedToTheBudget) {
  const Stopped stopped = run_rule({.budget = Seconds(1)}, listed_then({34}, 0.1));
  EXPECT_GE(stopped.verdict.state.usual.n, 10U);
}

TEST(StoppingRule, CountsExactlyTheStepsAskedFor) {
  const Stopped given = run_rule({.steps = 5, .warmup = 0}, listed_then({9}, 1));
  EXPECT_EQ(given.steps, 5U);
  EXPECT_EQ(given.verdict.stop, Stop::counted);
  const Stopped detected = run_rule({.steps = 10}, listed_then({9, 4, 2}, 1));
  EXPECT_EQ(detected.verdict.state.warmup, 3U);
  EXPECT_EQ(detected.verdict.state.usual.n, 10U);
}

TEST(StoppingRule, AClearLoserIsCutShortButASlowStarterIsNot) {
  const Stopped loser = run_rule({.rival = Seconds(0.5)}, listed_then({3}, 1));
  EXPECT_EQ(loser.verdict.stop, Stop::beaten);
  EXPECT_LE(loser.steps, 5U);
  EXPECT_EQ(run_rule({.rival = Seconds(1)}, listed_then({9, 5, 3, 2, 1.5}, 1)).verdict.stop,
            Stop::settled);
  EXPECT_EQ(run_rule({.rival = Seconds(0.95)}, listed_then({3}, 1)).verdict.stop, Stop::settled);
}

}  // namespace
}  // namespace trainmark
