#include <gmock/gmock.h>

#include <cmath>

#include "analysis/merge.h"
#include "analysis/runs.h"
#include "base/error.h"
#include "core/metric_table.h"
#include "notices.h"

namespace trainmark {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST(Summary, OneAttemptKeepsItsIntervalOverSteps) {
  RunBuilder runs;
  Metric& rate = runs.ok(runs.model({}), 100).metrics[0];
  rate.low = 98;
  rate.high = 103;
  rate.n = 14;
  const Metric metric = runs.result().trials[0].metrics[0];
  EXPECT_EQ(metric.high, 103);
  EXPECT_EQ(metric.n, 14);
  EXPECT_EQ(metric.over, Over::steps);
}

TEST(Summary, SeveralAttemptsGiveAnIntervalOverThoseThatWereOk) {
  RunBuilder runs;
  const Trial trial = runs.model({});
  for (const double rate : {99, 100, 101}) runs.ok(trial, rate);
  runs.fail(trial, Outcome::failed).metrics = {standard_metric("tokens_per_second", 5)};
  const Result result = runs.result();
  const Metric& metric = result.trials[0].metrics[0];
  EXPECT_EQ(metric.value, 100);
  EXPECT_NEAR(metric.high.value_or(0), 100 + 4.303 / std::sqrt(3), 1e-3);
  EXPECT_EQ(metric.n, 3);
  EXPECT_EQ(metric.over, Over::attempts);
  EXPECT_THAT(result.trials[0].warnings,
              ElementsAre(says(NoticeCode::attempts_left_out, "1 of 4 attempts")));
  EXPECT_EQ(exit_status(result), 1);
}

TEST(Summary, PredictionsAndInterruptedOrShortAttemptsGiveWayToWholeOnes) {
  RunBuilder runs;
  const Trial whole = runs.model({{"batch", "1"}});
  runs.ok(whole, 1).action = Action::predict;
  runs.fail(whole, Outcome::cancelled);
  runs.ok(whole, 2).cut_short = true;
  runs.ok(whole, 100);
  runs.ok(runs.model({{"batch", "2"}}), 3).cut_short = true;
  runs.fail(runs.model({{"batch", "3"}}), Outcome::cancelled);
  runs.ok(runs.model({{"batch", "4"}}), 4).action = Action::predict;
  const Result result = runs.result();
  EXPECT_EQ(result.trials[0].metrics[0].value, 100);
  EXPECT_THAT(result.trials[0].warnings, IsEmpty());
  EXPECT_EQ(result.trials[1].metrics[0].value, 3);
  EXPECT_EQ(result.trials[2].outcome, Outcome::cancelled);
  EXPECT_EQ(result.trials[3].outcome, Outcome::planned);
}

TEST(Summary, AFailedModelTrialListsItsMetricsWithoutValues) {
  RunBuilder runs;
  runs.fail(runs.model({}), Outcome::diverged).metrics = {standard_metric("step_seconds", 2)};
  const Metrics metrics = runs.result().trials[0].metrics;
  EXPECT_EQ(metrics.size(), 12);
  for (const Metric& metric : metrics) EXPECT_FALSE(metric.value) << metric.name;
}

TEST(Summary, ACommandThatLackedOneMetricKeepsTheOthersAndCannotWin) {
  RunBuilder runs(SuiteKind::sweep);
  runs.ok(runs.variation("a"), 500).outcome = Outcome::no_metric;
  runs.ok(runs.variation("b"), 1);
  const Result result = runs.result();
  EXPECT_EQ(result.trials[0].metrics[0].value, 500);
  EXPECT_FALSE(result.trials[0].diff_percent);
  EXPECT_THAT(best_of(result), ElementsAre(1));
}

TEST(Summary, ASearchBecomesItsTrialsAndItsFindingDecides) {
  RunBuilder runs;
  const Trial search = runs.model({{"batch", "auto"}});
  runs.model({{"batch", "auto"}, {"method", "lora"}});
  runs.ok(with_batch(search, 16), 101);
  runs.fail(with_batch(search, 32), Outcome::out_of_memory);
  runs.ok(with_batch(search, 8), 100);
  EXPECT_THAT(best_of(runs.result()), ElementsAre(1));
  runs.run.findings = {{.origin = 0, .batch = 8, .ties = {16}}};
  const Result result = runs.result();
  ASSERT_EQ(result.trials.size(), 4);
  EXPECT_THAT(best_of(result), ElementsAre(0));
  EXPECT_THAT(result.trials[3].trial.name, HasSubstr("batch=auto"));
  EXPECT_EQ(exit_status(result), 0);
}

TEST(Summary, TheExitStatusFollowsItsTable) {
  const auto status = [](SuiteKind kind, Outcome outcome, bool beside_an_answer) {
    RunBuilder runs(kind);
    runs.fail(runs.variation("a"), outcome);
    if (beside_an_answer) runs.ok(runs.variation("b"), 1);
    return exit_status(runs.result());
  };
  EXPECT_EQ(status(SuiteKind::model, Outcome::out_of_memory, false), 0);
  EXPECT_EQ(status(SuiteKind::fit, Outcome::predicted_out_of_memory, false), 0);
  EXPECT_EQ(status(SuiteKind::sweep, Outcome::out_of_memory, true), 1);
  EXPECT_EQ(status(SuiteKind::model, Outcome::unsupported, true), 0);
  EXPECT_EQ(status(SuiteKind::model, Outcome::unsupported, false), 1);
  EXPECT_EQ(status(SuiteKind::run, Outcome::timeout, true), 1);
}

TEST(Ranking, DiffIsAgainstTheBaselineOrElseTheLowest) {
  RunBuilder runs(SuiteKind::sweep);
  for (const double rate : {272.59, 581.61, 643.07, 635.24, 616.23, 612.59}) {
    runs.ok(runs.variation(std::to_string(runs.run.attempts.size())), rate);
  }
  const auto differences = [&] {
    std::vector<double> all;
    for (const auto& t : runs.result().trials)
      all.push_back(std::round(t.diff_percent.value_or(NAN)));
    return all;
  };
  EXPECT_THAT(differences(), ElementsAre(0, 113, 136, 133, 126, 125));
  runs.run.suite.presentation.baseline = "1";
  EXPECT_THAT(differences(), ElementsAre(-53, 0, 11, 9, 6, 5));
}

TEST(Ranking, EqualRatesGoToLessMemory) {
  RunBuilder runs;
  runs.ok(runs.model({{"batch", "2"}}), 100, 9);
  runs.ok(runs.model({{"batch", "4"}}), 100, 8);
  EXPECT_THAT(best_of(runs.result()), ElementsAre(1));
}

TEST(Ranking, AStepTimeCountsPerSampleAcrossBatches) {
  RunBuilder runs(SuiteKind::sweep);
  runs.ok(runs.variation("", {{"batch", "1"}}), {standard_metric("step_seconds", 1)});
  runs.ok(runs.variation("", {{"batch", "4"}}), {standard_metric("step_seconds", 2)});
  runs.ok(runs.variation("", {{"batch", "8"}}), {standard_metric("step_seconds", 5)});
  EXPECT_THAT(best_of(runs.result()), ElementsAre(1));
}

TEST(Ranking, UnlikeUnitsAreNeverCompared) {
  RunBuilder runs(SuiteKind::sweep);
  runs.ok(runs.variation("a"), 900).metrics[0].unit = "tokens/s";
  runs.ok(runs.variation("b"), 2).metrics[0].unit = "it/s";
  EXPECT_THAT(best_of(runs.result()), IsEmpty());
  runs.ok(runs.variation("c"), 3).metrics[0].unit = "it/s";
  const Result result = runs.result();
  EXPECT_THAT(best_of(result), ElementsAre(2));
  EXPECT_FALSE(result.trials[0].diff_percent);
  EXPECT_THAT(result.trials[0].warnings,
              ElementsAre(says(NoticeCode::not_comparable, "not compared")));
}

TEST(Ranking, InFitTheLargestBatchThatFitsIsBest) {
  RunBuilder runs(SuiteKind::fit);
  runs.ok(runs.model({{"batch", "1"}}), {standard_metric("peak_memory_bytes", 1)});
  runs.ok(runs.model({{"batch", "2"}}), {standard_metric("peak_memory_bytes", 2)});
  runs.ok(runs.model({{"batch", "4"}}), {standard_metric("peak_memory_bytes", 4)}).outcome =
      Outcome::predicted_out_of_memory;
  const Result result = runs.result();
  EXPECT_THAT(best_of(result), ElementsAre(1));
  EXPECT_EQ(result.trials[2].metrics[0].value, 4);
}

TEST(Ranking, OfPredictionsIsByTheSamplesOfAllReplicas) {
  RunBuilder runs(SuiteKind::fit);
  runs.ok(runs.model({{"devices", "4"}, {"parallel", "tp4"}, {"batch", "9"}}), 1);
  runs.ok(runs.model({{"devices", "4"}, {"parallel", "fsdp"}, {"batch", "3"}}), 1);
  runs.ok(runs.model({{"devices", "4"}, {"parallel", "fsdp+pp2"}, {"batch", "5"}}), 1);
  EXPECT_EQ(best_of(runs.result()), std::vector<size_t>{1});
}

TEST(Ranking, SpeedUpIsAgainstTheFewestDevicesThatHaveAResult) {
  RunBuilder runs;
  runs.fail(runs.model({}), Outcome::out_of_memory);
  runs.ok(runs.model({{"devices", "2"}, {"parallel", "fsdp"}}), 100);
  runs.ok(runs.model({{"devices", "8"}, {"parallel", "ddp"}}), 300);
  const Metrics metrics = runs.result().trials[2].metrics;
  EXPECT_EQ(value_of(metrics, "speedup"), 3);
  EXPECT_EQ(value_of(metrics, "scaling_efficiency"), 0.75);
}

Result measured(const std::string& id, const std::string& hardware, const char* batch,
                double rate) {
  RunBuilder runs;
  runs.run.info.id = id;
  runs.ok(runs.model({{"batch", batch}}), rate).hardware = hardware;
  return runs.result();
}

TEST(Merging, RunsOnLikeHardwareCompeteAndOthersStayApart) {
  const Result whole = merge({measured("1", "A100", "1", 10), measured("2", "H100", "1", 5),
                              measured("3", "A100", "2", 20)});
  EXPECT_THAT(best_of(whole), ElementsAre(1, 2));
}

TEST(Merging, TheSameTrialInTwoRunsIsNeverAveraged) {
  const Result whole = merge({measured("1", "A100", "1", 10), measured("2", "A100", "1", 20)});
  EXPECT_THAT(best_of(whole), ElementsAre(0, 1));
  EXPECT_EQ(whole.trials[1].run, "2");
  EXPECT_THAT(best_of(summarise(run_of(whole))), ElementsAre(0, 1));
}

TEST(Merging, PredictionsAreNotMixedWithMeasurements) {
  EXPECT_THROW(static_cast<void>(
                   merge({measured("1", "A100", "1", 10), RunBuilder(SuiteKind::fit).result()})),
               InputError);
}

TEST(Merging, ATrialThatLacksAnAxisIsARivalOfOneThatHasItsDefault) {
  RunBuilder older;
  older.ok(older.model({{"batch", "1"}}), 100);
  RunBuilder newer;
  newer.ok(newer.model({{"batch", "2"}, {"compile", "off"}}), 200);
  EXPECT_THAT(best_of(merge({older.result(), newer.result()})), ElementsAre(1));
}

}  // namespace
}  // namespace trainmark
