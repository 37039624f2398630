// The presets, on logs in the shapes that the frameworks print.
#include "notices.h"
#include "reader.h"

namespace trainmark {
namespace {

using testing::Contains;
using testing::IsEmpty;

struct Shape {
  std::string line;        ///< With {0} for the step, {1} for the speed and {2} for the loss.
  std::string evaluation;  ///< A line of evaluation, which must not be read.
  std::string metric;
  double factor = 1;  ///< From the printed speed to the metric's unit.
  Scope scope = Scope::global;
};

TEST(Presets, ReadTheSteadySpeedAndLastLossOfEveryShapeFromSeveralRanks) {
  const std::vector<Shape> shapes{
      {" iteration {0:5}/ 90 | elapsed time per iteration (ms): {1} | lm loss: {2:E} |",
       "validation loss at iteration 9 | lm loss value: 8.0 |", "step_seconds", 0.001},
      {" iteration {0}/ 90 | elapsed time per iteration (s): {1} | lm loss: {2} |", "",
       "step_seconds"},
      {"\x1b[36mstep: {0:2}  \x1b[32mloss:  {2}  memory: 5GiB(6%)  \x1b[34mwps: {1}  mfu: 1%",
       "validate step: 99  loss: 8.0  memory: 5GiB  tps: 9", "throughput", 1, Scope::per_device},
      {"completed step: {0}, seconds: 1.0, Tokens/s/device: {1}, loss: {2}, lm_loss: 7",
       "eval metrics after step: 9, loss=8.0", "throughput", 1, Scope::per_device},
      {"completed step: {0}, seconds: {1}, TFLOP/s: 5, loss: {2}", "", "step_seconds"},
      {"Epoch 0: : 4%|#| {0}/90 [00:10<01:00, reduced_train_loss={2}, train_step_timing in s={1}]",
       "", "step_seconds"},
      {"Training epoch 0, iteration {0}/90 | train_step_timing in s: {1} | reduced_train_loss: {2} "
       "| val_loss: 8",
       "", "step_seconds"},
      {"Train: 3 [ {0}/90 ( 4%)]  Loss: {2} (9.0)  Time: 0.1s,  {1}/s  (0.5s, 9.00/s)",
       "Test: [ 1/9]  Time: 0.1 (0.1)  Loss: 8.0 (8.0)", "throughput"},
      {"iter {0}: loss {2}, time {1}ms", "step 9: train loss 8.0, val loss 8.0", "step_seconds",
       0.001},
      {R"(:::MLLOG {{"key": "tracked_stats", "value": {{"throughput": {1}, "loss": {2}}}, "metadata": {{"step": {0}}}}})",
       R"(:::MLLOG {"key": "tracked_stats", "value": {"validation_throughput": 9}})", "throughput"},
      {"train: 4%|# | {0}/90 [00:{0:02}<01:00, {1}it/s, loss={2}]",
       "Evaluating: 9%|# | 1/90 [09:00<01:00, 9.00it/s, loss=8.0]", "throughput"},
  };
  for (const Shape& shape : shapes) {
    const std::string log = lines(12, [&](int step) {
      const std::string line =
          fmt::format(fmt::runtime(shape.line), step, step == 1 ? 7.5 : 250.0, 6 - step * 0.25);
      return fmt::format("[rank0]: {0}\r\nnode2: {0}\r", line);
    });
    const Attempt attempt = read(kAuto, {log + shape.evaluation});
    EXPECT_DOUBLE_EQ(value(attempt, shape.metric), 250 * shape.factor) << shape.line;
    EXPECT_EQ(attempt.metrics[0].n, 11U) << shape.line;
    EXPECT_EQ(attempt.metrics[0].scope, shape.scope) << shape.line;
    EXPECT_EQ(value(attempt, "loss"), 3) << shape.line;
  }
}

TEST(Presets, TakeComposersGlobalRateAndDeepSpeedsCurrentOne) {
  const Attempt composer = read(kAuto, {lines(5, [](int) {
                                  return "\t Train throughput/device/samples_per_sec: 8.0\n\t "
                                         "Train throughput/samples_per_sec: 64.0\n"
                                         "\t Train loss/train/total: 2.5";
                                })});
  EXPECT_EQ(value(composer, "throughput"), 64);
  EXPECT_EQ(composer.metrics[0].unit, "samples/s");
  EXPECT_EQ(value(composer, "loss"), 2.5);
  const Attempt deepspeed =
      read(kAuto, {lines(5, [](int i) {
             return fmt::format(
                 "global_step={}, RunningAvgSamplesPerSec=9.0, CurrSamplesPerSec=32.0", i);
           })});
  EXPECT_EQ(value(deepspeed, "throughput"), 32);
  EXPECT_EQ(deepspeed.outcome, Outcome::ok);
}

TEST(Presets, UndoTheRunningAverageOfOldDeepSpeed) {
  const std::string log = lines(9, [](int i) {
    return fmt::format("0/{}, SamplesPerSec={}, MemAllocated=1GB", i + 2, 16 * i / (5 + 0.5 * i));
  });
  EXPECT_NEAR(value(read(kAuto, {log}), "throughput"), 32, 1e-6);
}

TEST(Presets, TakeDifferencesOfTheTrainersCountersAfterAResume) {
  const std::string log = lines(10, [](int i) {
    const int tokens = 90'000'000 + 4000 * i;
    const double seconds = 6 + 2.0 * i;
    return fmt::format(
        "{{'loss': '2.5', 'num_input_tokens_seen': {}, 'train_runtime': '{:.4g}', "
        "'train_tokens_per_second': '{:.4g}'}}",
        tokens, seconds, tokens / seconds);
  });
  const Attempt attempt = read(kAuto, {log});
  EXPECT_NEAR(value(attempt, "throughput"), 2000, 10);
  EXPECT_EQ(attempt.metrics[0].unit, "tokens/s");
}

TEST(Presets, TakeEvaluationOutOfTheTrainersClock) {
  const std::string log = lines(10, [](int i) {
    return fmt::format(
        "{{'loss': 2.5, 'num_input_tokens_seen': {}, 'train_runtime': {:.2f}, "
        "'train_tokens_per_second': {:.2f}}}\n{{'eval_loss': 3.0, 'eval_runtime': 7.0}}",
        4000 * i, 9.0 * i - 7, 4000 * i / (9.0 * i - 7));
  });
  EXPECT_NEAR(value(scan(log), "throughput"), 2000, 10);
}

/// A line of an MLPerf log.
std::string event(int seconds, std::string_view key, std::string_view value = "null",
                  std::string_view metadata = "") {
  return fmt::format(
             R"(:::MLLOG {{"time_ms": {}000, "key": "{}", "value": {}, "metadata": {{{}}}}})",
             1000 + seconds, key, value, metadata) +
         "\n";
}

TEST(Presets, TimeMlperfsBlocksWithoutTheirEvaluationAndItsRunWithIt) {
  const auto count = [](int samples) { return fmt::format(R"("samples_count": {})", samples); };
  std::string log = event(0, "init_start") + event(10, "run_start");
  for (int i = 1; i <= 5; ++i) {
    log += event(10 * i, "block_start", "null", count(800 * i - 800)) +
           event(10 * i + 8, "eval_start") + event(10 * i + 10, "eval_stop") +
           event(10 * i + 10, "block_stop", "null", count(800 * i));
  }
  const Attempt reached = scan(log + event(61, "run_stop", "null", R"("status": "success")") +
                               traceback("OSError: gone"));
  EXPECT_EQ(reached.outcome, Outcome::ok);
  EXPECT_DOUBLE_EQ(value(reached, "throughput"), 100);
  EXPECT_EQ(value(reached, "seconds_to_target"), 51);
  const Attempt aborted = scan(log + event(61, "run_stop", "null", R"("status": "aborted")"));
  EXPECT_EQ(value(aborted, "seconds_to_target"), kNoValue);
  EXPECT_THAT(aborted.warnings, Contains(says(NoticeCode::target_missed, "aborted")));
}

TEST(Presets, DoNotCallOneDevicesRateInAnMlperfLogGlobal) {
  std::string log = event(0, "submission_benchmark", R"("ssd")") +
                    event(0, "global_batch_size", "80") + event(0, "train_samples", "100");
  for (int i = 0; i < 5; ++i) {
    log += event(10 * i, "epoch_start", "null", fmt::format(R"("epoch_num": {})", i)) +
           event(10 * i + 10, "epoch_stop") +
           event(10 * i + 10, "tracked_stats", R"({"throughput": 100})");
  }
  EXPECT_DOUBLE_EQ(value(scan(log), "throughput"), 800);
  EXPECT_THAT(scan(log).warnings, Contains(says(NoticeCode::clock_disagrees, "one device")));
}

TEST(Presets, UseAWholeRunRateAndSayThatWarmupIsInside) {
  const Attempt attempt = read(
      kAuto,
      {"{'loss': 2.0, 'epoch': 1.0}\n{'eval_loss': 9.0, 'eval_samples_per_second': 90.0}\n"
       "{'train_samples_per_second': 12.5, 'train_steps_per_second': 3.1, 'train_loss': 2.7}"});
  EXPECT_EQ(value(attempt, "throughput"), 12.5);
  EXPECT_EQ(value(attempt, "loss"), 2);
  EXPECT_THAT(attempt.warnings, Contains(says(NoticeCode::covers_warmup, "warm-up is inside")));
}

TEST(Presets, UndoLightningsAverageWhileItsBarFlipsItsUnit) {
  // A start of 60 s and then four steps a second: the printed rate never comes near that.
  for (const int count : {150, 1500}) {
    const std::string log = lines(count, [&](int i) {
      const double seconds = 60 + i * 0.25;
      const int clock = static_cast<int>(seconds);
      return fmt::format("Epoch 0:  1%|#| {}/{} [{:02}:{:02}<00:01, {:5.2f}{}, loss=1.5, v_num=0]",
                         i, count, clock / 60, clock % 60, std::max(seconds / i, i / seconds),
                         seconds > i ? "s/it" : "it/s");
    });
    EXPECT_NEAR(value(read(kAuto, {log}), "throughput"), 4, 0.1) << count;
  }
}

TEST(Presets, TakeTheProgressBarThatRanLongest) {
  const std::string log =
      lines(30, [](int i) { return fmt::format(" 1%|#| {}/30 [00:01<00:01, 900.00it/s]", i); }) +
      lines(9,
            [](int i) { return fmt::format(" 1%|#| {}/9 [00:{:02}<00:01,  2.00s/it]", i, 2 * i); });
  EXPECT_EQ(value(read(kAuto, {.err = log}), "throughput"), 0.5);
}

Attempt nanogpt(int count, const std::function<int(int)>& milliseconds) {
  return read(kAuto, {lines(count, [&](int i) {
                return fmt::format("iter {}: loss 3.0, time {}ms", i, milliseconds(i));
              })});
}

TEST(Presets, WarnOfStallsAndOfASeriesThatNeverSettles) {
  EXPECT_THAT(nanogpt(40, [](int) { return 100; }).warnings, IsEmpty());
  const Attempt saves = nanogpt(40, [](int i) { return i % 10 == 0 ? 5000 : 100; });
  EXPECT_EQ(value(saves, "step_seconds"), 0.1);
  EXPECT_THAT(saves.warnings, Contains(says(NoticeCode::stalls_in_log, "4 stalls")));
  EXPECT_THAT(nanogpt(60, [](int i) { return 100 + 10 * i; }).warnings,
              Contains(says(NoticeCode::drifting, "never settled")));
}

TEST(Presets, SeeThatTheLastLossIsNaN) {
  EXPECT_EQ(read(kAuto, {"iter 1: loss 3.0, time 9ms\niter 2: loss nan, time 9ms"}).outcome,
            Outcome::diverged);
}

TEST(Presets, TakeBoundsAndFeedExpressionsAndTheirSpeedStaysTheFirstMetric) {
  const MetricPlan plan{
      .rules = {{.name = "loss", .source = Source::preset, .at_most = 2},
                {.name = "rate", .source = Source::expression, .text = "1 / {step_seconds}"}},
      .preset = "nanoGPT"};
  const Attempt attempt = read(plan, {"iter 1: loss 3.0, time 250ms"});
  EXPECT_EQ(attempt.outcome, Outcome::failed);
  EXPECT_EQ(attempt.metrics[0].name, "step_seconds");
  EXPECT_EQ(value(attempt, "rate"), 4);
}

}  // namespace
}  // namespace trainmark
