#include "analysis/compare/comparison.h"

#include <gmock/gmock.h>

#include <iostream>
#include <random>

#include "analysis/compare/history.h"
#include "base/text.h"
#include "core/metric_table.h"

namespace trainmark {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Builds a result of `model` from the values of its attempts.
struct Study {
  Study() { run.suite.workloads.push_back({.what = ModelWorkload{}}); }

  Study& trial(const std::string& model, const std::vector<double>& rates, double memory = 1e9,
               const Properties& axes = {}) {
    Trial planned{.name = model,
                  .parameters = {{"model", model}},
                  .cell = model,
                  .kind = WorkloadKind::model};
    planned.parameters.merge(axes);
    run.suite.add(planned);
    return attempts(run.suite.trials.back(), rates, memory);
  }

  Study& failure(const std::string& model, Outcome outcome) {
    trial(model, {});
    run.attempts.push_back(
        {.trial = run.suite.trials.back(), .outcome = outcome, .reason = {.cause = "why"}});
    return *this;
  }

  Study& search(const std::map<int64_t, std::vector<double>>& sizes,
                std::optional<int64_t> chosen) {
    run.suite.add({.name = "b={batch}",
                   .parameters = {{"model", "m"}, {"batch", "auto"}},
                   .kind = WorkloadKind::model});
    for (const auto& [batch, rates] : sizes) {
      attempts(with_batch(run.suite.trials.back(), batch), rates, 1e9 * static_cast<double>(batch));
    }
    run.findings.push_back({.origin = run.suite.trials.size() - 1, .batch = chosen});
    return *this;
  }

  /// A rate of 0 stands for running out of memory.
  Study& attempts(const Trial& of, const std::vector<double>& rates, double memory) {
    for (const double rate : rates) {
      run.attempts.push_back({.trial = of,
                              .outcome = rate > 0 ? Outcome::ok : Outcome::out_of_memory,
                              .metrics = {standard_metric("tokens_per_second", rate),
                                          standard_metric("peak_memory_bytes", memory)}});
    }
    return *this;
  }

  [[nodiscard]] Result result() const { return summarise(run); }

  Run run;
};

/// A line for each difference, such as "a regressed" or "a memory improved". Memory that is
/// unchanged has no line.
std::vector<std::string> verdicts(const Study& base, const Study& next) {
  std::vector<std::string> lines;
  for (const Difference& entry : compare(base.result(), next.result(), {}).differences) {
    const bool is_memory = entry.metric.name == "peak_memory_bytes";
    if (is_memory && entry.verdict == Judgement::unchanged) continue;
    lines.push_back(
        fmt::format("{}{} {}", entry.name, is_memory ? " memory" : "", name_of(entry.verdict)));
  }
  return lines;
}

/// 20 trials of 5 attempts with 2% noise on speed and memory. The first trial's speed is
/// multiplied by `slowed`.
Result simulated(std::mt19937& random, double slowed) {
  std::normal_distribution noise(1.0, 0.02);
  Result result;
  for (int i = 0; i < 20; ++i) {
    TrialResult row{
        .trial = {.parameters = {{"model", std::to_string(i)}}, .kind = WorkloadKind::model},
        .outcome = Outcome::ok};
    row.attempts.resize(5, {.outcome = Outcome::ok});
    for (const char* name : {"tokens_per_second", "peak_memory_bytes"}) {
      const double level = i == 0 && row.metrics.empty() ? 1e9 * slowed : 1e9;
      double sum = 0;
      for (Attempt& attempt : row.attempts) {
        const double value = level * noise(random);
        attempt.metrics.push_back(standard_metric(name, value));
        sum += value;
      }
      row.metrics.push_back(standard_metric(name, sum / 5));
    }
    result.trials.push_back(std::move(row));
  }
  return result;
}

TEST(Comparison, RarelyRaisesAFalseAlarmAndCatchesATenPerCentSlowdown) {
  constexpr int kRuns = 400;
  std::mt19937 random(1);
  int alarms = 0;
  int caught = 0;
  for (int i = 0; i < kRuns; ++i) {
    const Result base = simulated(random, 1);
    alarms += fails(compare(base, simulated(random, 1), {})) ? 1 : 0;
    const Comparison slower = compare(base, simulated(random, 0.9), {});
    caught += slower.differences.front().verdict == Judgement::regressed ? 1 : 0;
  }
  std::cout << "of " << kRuns << ": " << alarms << " false alarms, " << caught << " caught\n";
  EXPECT_LE(alarms, kRuns / 100);
  EXPECT_GE(caught, kRuns * 95 / 100);
}

TEST(Comparison, NeedsBothSizeAndSignificance) {
  const std::vector<double> steady{99.9, 100, 100.1};
  Study base;
  Study next;
  for (const char* name : {"small", "slow", "fast", "noisy", "fat"}) base.trial(name, steady);
  next.trial("small", {96.9, 97, 97.1}).trial("slow", {89, 90, 91}).trial("fast", {119, 120, 121});
  next.trial("noisy", {60, 80, 100}).trial("fat", steady, 1.2e9);
  EXPECT_THAT(verdicts(base, next),
              ElementsAre("small unchanged", "slow regressed", "fast improved",
                          "noisy inconclusive", "fat unchanged", "fat memory regressed"));
}

TEST(Comparison, OneAttemptProvesNothingHoweverManyStepsItHad) {
  Result base = Study().trial("a", {100}).result();
  base.trials[0].metrics[0].n = 1000;
  base.trials[0].metrics[0].high = 100.1;
  const Result next = Study().trial("a", {50}).result();
  const Comparison lenient = compare(base, next, {});
  EXPECT_EQ(lenient.differences[0].verdict, Judgement::inconclusive);
  EXPECT_GE(lenient.differences[0].repeats_needed, 2U);
  EXPECT_FALSE(fails(lenient));
  EXPECT_TRUE(fails(compare(base, next, {.strict = true})));
}

TEST(Comparison, ItsPValuesAndSampleSizesMatchStatisticalTables) {
  // With 8 degrees of freedom, t = 2.306 has a one-sided p of 0.025. At that level it takes 17
  // attempts on each side to find a difference of one standard deviation.
  EXPECT_NEAR(p_of_difference({0, 2.5, 5}, {2.306, 2.5, 5}).value_or(1), 0.025, 1e-4);
  EXPECT_EQ(repeats_to_show({10, 1, 3}, {11, 1, 3}, 0.025), 17U);
  EXPECT_THAT(significant_among(std::vector{0.04, 0.01, 0.03}, 0.05),
              ElementsAre(false, true, false));
}

TEST(Comparison, OutcomesAreJudgedToo) {
  Study base;
  Study next;
  base.trial("a", {1}).failure("b", Outcome::failed).failure("c", Outcome::timeout);
  next.failure("a", Outcome::out_of_memory).trial("b", {1}).failure("c", Outcome::timeout);
  base.trial("d", {1}).trial("old", {1});
  next.failure("d", Outcome::cancelled).trial("new", {1});
  EXPECT_THAT(verdicts(base, next), ElementsAre("a broke", "b fixed", "c unchanged",
                                                "d inconclusive", "new added", "old removed"));
}

TEST(Comparison, AnAxisThatADocumentLacksIsItsDefault) {
  Study next;
  next.trial("a", {1}, 1e9, {{"compile", "off"}, {"device", "cuda"}, {"precision", "bf16"}});
  next.trial("a", {1}, 1e9, {{"compile", "on"}, {"device", "cuda"}, {"precision", "bf16"}});
  EXPECT_THAT(verdicts(Study().trial("a", {1}), next), ElementsAre("a unchanged", "a added"));
}

TEST(Comparison, SearchesThatChoseDifferentlyAreComparedByTheirWinners) {
  Study base;
  base.search({{1, {10}}, {4, {80}}, {16, {99, 100, 101}}}, 16);
  EXPECT_THAT(verdicts(base, Study().search({{1, {12}}, {4, {80}}, {8, {84, 85, 86}}}, 8)),
              ElementsAre("b=4 unchanged", "b=8 (was batch=16) regressed"));
  EXPECT_THAT(verdicts(base, Study().search({{2, {0}}}, std::nullopt)),
              ElementsAre("b=2 (was batch=16) broke"));
}

TEST(Comparison, UnlikeUnitsAreNeverCompared) {
  const Result base = Study().trial("a", {100, 100}).result();
  Result next = Study().trial("a", {50, 50}).result();
  next.trials[0].metrics[0].scope = Scope::per_device;
  const Difference difference = compare(base, next, {}).differences.at(0);
  EXPECT_EQ(difference.verdict, Judgement::inconclusive);
  EXPECT_EQ(difference.change_percent, std::nullopt);
}

std::vector<size_t> changes_in(const std::vector<double>& values) {
  std::vector<Spread> runs;
  runs.reserve(values.size());
  for (const double value : values) runs.push_back({value});
  return change_points(runs, 0.05);
}

TEST(History, MarksEachNewLevelButNoLoneOutlier) {
  EXPECT_THAT(changes_in({100, 101, 99, 80, 81, 79, 100, 101}), ElementsAre(3, 6));
  EXPECT_THAT(changes_in({100, 101, 70, 99, 100, 101}), ElementsAre());
  EXPECT_THAT(changes_in({100, 101, 99, 100, 80}), ElementsAre(4));
  EXPECT_THAT(changes_in({100, 100, 100, 97, 97, 97}), ElementsAre());
}

TEST(History, FindsAStepInNoiseAndLittleElse) {
  constexpr int kSeries = 500;
  std::mt19937 random(2);
  std::normal_distribution noise(100.0, 2.0);
  int alarms = 0;
  int found = 0;
  for (int i = 0; i < kSeries; ++i) {
    std::vector<double> values(20);
    for (double& value : values) value = noise(random);
    alarms += changes_in(values).empty() ? 0 : 1;
    for (size_t run = 12; run < values.size(); ++run) values[run] *= 0.9;
    found += changes_in(values) == std::vector<size_t>{12} ? 1 : 0;
  }
  std::cout << "of " << kSeries << ": " << alarms << " false marks, " << found << " found\n";
  EXPECT_LE(alarms, kSeries * 5 / 100);
  EXPECT_GE(found, kSeries * 90 / 100);
}

TEST(History, KeepsHardwareApartAndFollowsASearchByItsChoice) {
  HistoryBuilder builder({});
  for (const auto& [gpu, batch] : {std::pair{"A100", 8}, {"H100", 8}, {"A100", 4}}) {
    Study study;
    study.run.info.environment = {{"gpu", gpu}};
    builder.add(study.search({{1, {1}}, {batch, {100}}}, batch).result());
  }
  const History history = std::move(builder).finish();
  ASSERT_EQ(history.timelines.size(), 2U);
  const Timeline& timeline = history.timelines[0];
  EXPECT_THAT(timeline.name, HasSubstr("auto"));
  ASSERT_EQ(timeline.points.size(), 2U);
  EXPECT_EQ(timeline.points[0].batch + " " + timeline.points[1].batch, "4 8");
}

}  // namespace
}  // namespace trainmark
