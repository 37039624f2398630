// The general reader, on logs of no known program.
#include "base/text.h"
#include "notices.h"
#include "reader.h"

namespace trainmark {
namespace {

using testing::Contains;
using testing::IsEmpty;

/// Twenty lines. {0} counts them, {1} is ten times that, and {2} is a time 5 s later on each.
std::string recurring(std::string_view line) {
  return lines(20, [&](int i) {
    const int seconds = 86'350 + 5 * i;
    return fmt::format(fmt::runtime(line), i, 10 * i,
                       fmt::format("2026-01-05 {:02}:{:02}:{:02}", seconds / 3600 % 24,
                                   seconds / 60 % 60, seconds % 60));
  });
}

/// One state of a tqdm progress bar, at `pace` seconds a step.
std::string drawing(std::string_view label, int count, int total, double pace) {
  const auto seconds = static_cast<int>(count * pace);
  return fmt::format("{} {}%|##| {}/{} [{:02}:{:02}<00:09, {:.2f}{}]", label, 100 * count / total,
                     count, total, seconds / 60, seconds % 60, std::max(pace, 1 / pace),
                     pace > 1 ? "s/it" : "it/s");
}

/// Every state of such a bar, a line each.
std::string bar(std::string_view label, int total, double pace) {
  return lines(total, [&](int i) { return drawing(label, i, total, pace); });
}

TEST(General, ReadsASpeedInAnyLayoutWithItsUnitAndScope) {
  struct Case {
    std::string line;
    double value;
    std::string unit;
    Scope scope = Scope::unknown;
  };
  for (
      const Case& one : std::vector<Case>{
          {"step {0} loss 0.1000 1617.6 samples/s", 1617.6, "samples/s"},
          {"step {0} loss 0.1 tok/s 12,500 lr 0.001", 12500, "tokens/s"},
          {"it={0} loss=0.1 tokens_per_sec_per_gpu=1.5K", 1500, "tokens/s", Scope::per_device},
          {"step {0} loss 0.1 tok/s/gpu: 100 tok/s: 800", 800, "tokens/s", Scope::global},
          {"step {0} loss 0.1 throughput 70", 70, ""},
          {"step {0} loss 0.1 throughput 1.25 M tokens/s", 1.25e6, "tokens/s"},
          {"step {0} | loss 0.1 | Mtok/s: 1.25", 1.25e6, "tokens/s"},
          {"step {0} loss 0.1 k_tokens_per_sec=45.5", 45500, "tokens/s"},
          {"step {0} | loss 0.1 | tokens/s (K): 45.5", 45500, "tokens/s"},
          {"step {0} loss 0.1 local_tokens_per_sec=9", 9, "tokens/s", Scope::per_device},
          {"Train loss {0} 0.1 Grad Norm 1.2 1.50s/it", 1.5, "s", Scope::global},
          {"[rank2] step {0} loss 7 9 tok/s\n[rank0] step {0} loss 0.1 9 tok/s\n[rank1] step {0} "
           "loss 7 9 tok/s",
           9, "tokens/s"},
          {"Train on 900 samples\nEpoch {0}/20\n900/900 [====] - 9s 10.0ms/step - loss: 0.1", 100,
           "samples/s"},
          {"[{0}/20] loss: tensor(0.1), 2.00 ms/sample", 500, "samples/s"},
          {R"({{"step": {0}, "train": {{"loss": 0.1, "fps": 9}}, "eval": {{"loss": 7, "fps": 90}}}})",
           9, "frames/s"},
          {"[step={0}]\n    loss=0.1\n    global/images_per_second=30", 30, "samples/s",
           Scope::global},
          {"step {0} loss 0.1 data_time 0.010 time 0.250", 0.25, "s", Scope::global},
          {"Epoch {0}/20\n90/90 [====] - 126s 1s/step - loss: 0.1 - val_loss: 7", 1.4, "s",
           Scope::global},
          {"{2} step {1} loss 0.1", 0.5, "s", Scope::global},
          {"{2} step {1} loss 0.1 time 5.00s", 0.5, "s", Scope::global},
          {"{2} step {1} loss 0.1 step_time 500.0", 0.5, "s", Scope::global},
          {"step {0} loss 0.1 elapsed {1}.0s", 10, "s", Scope::global},
          {"{2} step {0} loss 0.1 consumed_samples {1}00 25.0 samples/s", 25, "samples/s",
           Scope::per_device},
          {"Epoch 1 ━━━━ {0}/20 0:00:01 • 0:00:00 6.25it/s\n                      loss: 0.1", 6.25,
           "it/s", Scope::global}}) {
    const Attempt attempt = scan(recurring(one.line));
    const Metric& speed = attempt.metrics.at(0);
    EXPECT_NEAR(speed.value.value_or(kNoValue), one.value, 1e-6) << one.line;
    EXPECT_EQ(speed.unit, one.unit) << one.line;
    EXPECT_EQ(speed.scope, one.scope) << one.line;
    EXPECT_EQ(value(attempt, "loss"), 0.1) << one.line;
  }
}

TEST(General, SaysWhichFieldAndLineItRead) {
  const Attempt attempt = scan(recurring("step {0} | loss 0.1 | tok/s: 500"));
  EXPECT_EQ(attempt.metrics[0].source, "\"tok/s\" in: step 20 | loss 0.1 | tok/s: 500");
  EXPECT_THAT(attempt.warnings,
              Contains(says(NoticeCode::reading_assumed, "one device or of all")));
}

TEST(General, LeavesOutEvaluationDownloadsAndPreprocessing) {
  const std::string training = recurring("step {0} loss 0.1 100 samples/s");
  for (const std::string& other :
       {recurring("eval step {1} loss 7 900 samples/s"),
        recurring("step {1} val_loss 7 900 samples/s"),
        recurring(R"({{"step": {1}, "loss": 7, "samples_per_sec": 900, "mode": "val"}})"),
        "Running validation\n" + recurring("batch {0} loss 7 900 samples/s") + "\n",
        recurring("Tokenizing: step {1}, 900 samples/s"), bar("", 90, 2)}) {
    const Attempt attempt = scan(join({other, training, other}, ""));
    EXPECT_EQ(value(attempt, "throughput"), 100) << other;
    EXPECT_EQ(value(attempt, "loss"), 0.1) << other;
  }
}

TEST(General, RefusesASpeedThatNothingShowsToBeOfTraining) {
  const std::string losses = recurring("step {0} loss 0.1");
  for (const std::string& log :
       {bar("Reading training data:", 50, 2), "***** Running Evaluation *****\n" + bar("", 50, 2),
        recurring("train-00.parquet: {0}%|##| {1}M/2.00G [00:{0:02}<01:35, 10.0MB/s]"),
        recurring("{0}%|##| {0}/20 [{0:02}:00<09:40, 60.0s/it]\nEpoch: {0} | loss: 0.1"),
        recurring("step {1}0 loss 0.1 total_time 0.{0:02}00"), bar("Computing embeddings:", 50, 2),
        bar("Epochs:", 50, 2), bar("", 90, 1e-4), losses + bar("", 50, 2), bar("", 50, 2) + losses,
        recurring("batch {0}: 900 samples/s"), recurring("step {0} loss 0,1 1617,6 tok/s"),
        recurring("Epoch {0} loss 0.1 time 12.5s")}) {
    EXPECT_EQ(scan(log).outcome, Outcome::no_metric) << log;
  }
  EXPECT_EQ(value(scan(bar("Computing embeddings:", 50, 2), {.preset = "tqdm"}), "throughput"),
            0.5);
}

TEST(General, TakesTheBarOfStepsAndNotThatOfEpochsOrOfAPassBeforeThem) {
  std::string nested;
  for (int epoch = 1; epoch <= 4; ++epoch) {
    nested += bar("Iteration:", 40, 0.25) + drawing("", epoch, 4, 10) + "\n";
  }
  EXPECT_EQ(value(scan(nested), "throughput"), 4);
  const std::string training =
      lines(20, [](int i) { return drawing("", i, 20, 2) + "\n{'loss': 0.1, 'epoch': 1}"; });
  EXPECT_EQ(value(scan(bar("Scores of the train set:", 90, 3) + training), "throughput"), 0.5);
}

TEST(General, GivesTheTrainersBarInTheUnitOfItsSummary) {
  const Attempt attempt = scan(bar("", 50, 2) +
                               "{'loss': 0.1, 'epoch': 1}\n{'train_runtime': 125, "
                               "'train_samples_per_second': 6.4, 'train_steps_per_second': 0.400}");
  EXPECT_DOUBLE_EQ(value(attempt, "throughput"), 8);
  EXPECT_EQ(attempt.metrics[0].unit, "samples/s");
}

TEST(General, CountsAStepOnceOverRanksAndAgainInEachEpoch) {
  const std::string ranks = lines(20, [](int i) {
    return fmt::format("[rank0]: step {} loss 0.1 100 img/s\n[rank1]: step {} loss 0.1 90 img/s", i,
                       i + 40);
  });
  EXPECT_EQ(scan(ranks).metrics[0].n, 20U);
  EXPECT_EQ(value(scan(ranks), "throughput"), 100);
  const std::string epoch = recurring("step {0} loss 0.1 100 img/s");
  EXPECT_EQ(scan(epoch + epoch).metrics[0].n, 40U);
}

TEST(General, UndoesAMeanSinceTheStartByTheClockOrByItsShape) {
  const Attempt resumed = scan(lines(20, [](int i) {
    return fmt::format("step {} loss 0.1 total_tokens {} elapsed {}.0s tok/s {}", 500 + i,
                       2000 * (500 + i), 2 * i, 1000 * (500 + i) / i);
  }));
  EXPECT_DOUBLE_EQ(value(resumed, "throughput"), 1000);
  const Attempt unclocked = scan(lines(20, [](int i) {
    return fmt::format("step {} loss 0.1 step time {:.3f} ms", i, (5000 + 200.0 * i) / i);
  }));
  EXPECT_NEAR(value(unclocked, "step_seconds"), 0.2, 1e-4);
}

TEST(General, AddsUpTheIterationsOfAStep) {
  const std::string log = lines(20, [](int i) {
    return fmt::format("iter {} step {} | loss 0.1 | iter time: {} ms", i, i / 2, 200 + i % 2 * 60);
  });
  EXPECT_DOUBLE_EQ(value(scan(log), "step_seconds"), 0.46);
}

TEST(General, WarnsWhereTheClockContradictsAPrintedSpeedAlsoForAPreset) {
  for (const std::string line :
       {"{{2}} step {{1}} loss 0.1 step time {}ms", "{{2}} iter {{1}}: loss 0.1, time {}ms"}) {
    EXPECT_THAT(scan(recurring(fmt::format(fmt::runtime(line), 500))).warnings, IsEmpty());
    EXPECT_THAT(scan(recurring(fmt::format(fmt::runtime(line), 100))).warnings,
                Contains(says(NoticeCode::clock_disagrees, "give 0.5 s a step")));
  }
}

TEST(General, ReadsATrainersStateFileOnOneLineOrMany) {
  std::string state = R"({"global_step": 90, "log_history": [)";
  for (int i = 1; i <= 9; ++i) {
    state += fmt::format(R"({{"loss": 0.1, "num_input_tokens_seen": {}, "step": {}, )"
                         R"("train_runtime": {}.0, "train_tokens_per_second": {}}}, )"
                         R"({{"eval_loss": 7, "eval_runtime": 4.0, "step": {}}}, )",
                         20000 * i, 10 * i, 14 * i + 3, 20000 * i / (14 * i + 3), 10 * i);
  }
  const std::string indented = replace_all(
      replace_all(replace_all(state, "}, ", "\n  },\n"), ", ", ",\n   "), "{", "{\n   ");
  for (const std::string& text : {state, indented}) {
    EXPECT_DOUBLE_EQ(value(scan(text), "throughput"), 2000) << text;
  }
}

TEST(General, ThinsOutAVeryLongRunAndKeepsItsSpeedAndLastLoss) {
  const Attempt attempt = scan(
      lines(70'000, [](int i) { return fmt::format("step {0} loss {0} dt 2.00s tokens {0}", i); }));
  EXPECT_EQ(value(attempt, "step_seconds"), 2);
  EXPECT_EQ(value(attempt, "loss"), 70'000);
  EXPECT_LT(attempt.metrics[0].n, 40'000U);
}

}  // namespace
}  // namespace trainmark
