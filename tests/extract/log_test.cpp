// Failures and presets, on logs in the shapes that the frameworks print.
#include "notices.h"
#include "reader.h"

namespace trainmark {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

const MetricPlan kSpeed{.rules = {{.name = "speed", .text = "speed=(\\d+)"}}};

std::string traceback(const std::string& exception, const std::string& prefix = "") {
  return fmt::format(
      "{0}Traceback (most recent call last):\n{0}  File \"t.py\", line 3, in f\n{0}    "
      "g()\n{0}{1}\n",
      prefix, exception);
}

std::string summary(int rank, int code, const std::string& last) {
  return fmt::format("E0101 api.py:1] failed (exitcode: {}) local_rank: {} (pid: 7)\n", code,
                     rank) +
         traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ") +
         fmt::format(
             "Failures:\n  traceback : Signal 15 (SIGTERM) received by PID 6\n"
             "Root Cause (first observed failure):\n[0]:\n  time : t\n  host : h\n"
             "  rank      : {0} (local_rank: {0})\n  traceback : {1}\n",
             rank, last);
}

Attempt crash(const std::string& err, int code = 1) {
  return read({}, {.err = err, .exit_code = code});
}

TEST(Failures, OutOfMemoryIsKnownInManyWordings) {
  for (const char* words :
       {"torch.cuda.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 MiB",
        "RuntimeError: CUDA error: out of memory", "RuntimeError: HIP error: out of memory",
        "RuntimeError: MPS backend out of memory (MPS allocated: 9 GB)", "MemoryError",
        "RuntimeError: cusolver error: CUSOLVER_STATUS_ALLOC_FAILED",
        "numpy._core._exceptions._ArrayMemoryError: Unable to allocate 8 TiB",
        "OSError: [Errno 12] Cannot allocate memory", "  what():  std::bad_alloc",
        "XlaRuntimeError: RESOURCE_EXHAUSTED: Failed to allocate request for 1GiB",
        "OMP: Error #34: System unable to allocate necessary resources for OMP thread:",
        "n1:7:9 [0] alloc.h:1 NCCL WARN Cuda failure 'out of memory'"}) {
    const Attempt attempt = crash(traceback(words));
    EXPECT_EQ(attempt.outcome, Outcome::out_of_memory) << words;
    EXPECT_THAT(words, HasSubstr(attempt.reason.cause));
  }
}

TEST(Failures, LookAlikesAreNotOutOfMemory) {
  for (const char* words :
       {"loading BLOOM from the living room", "If you run out of memory, lower the batch size",
        "Allocator ran out of memory. The caller indicates that this is not a failure",
        "    raise RuntimeError(\"CUDA out of memory\")", "    except torch.OutOfMemoryError:",
        "UserWarning: this may cause a CUDA out of memory error",
        "RESOURCE_EXHAUSTED: quota of requests exceeded"}) {
    const Attempt attempt = crash(words + ("\n" + traceback("ValueError: bad")));
    EXPECT_EQ(attempt.outcome, Outcome::failed) << words;
    EXPECT_EQ(attempt.reason.cause, "ValueError: bad") << words;
  }
}

TEST(Failures, OutOfMemoryIsFoundFarUpInEitherStream) {
  const std::string log = "CUDA out of memory\n" + lines(20000, [](int) { return "cleaning up"; });
  const std::string last = traceback("RuntimeError: a worker failed");
  EXPECT_EQ(read({}, {.out = log, .err = last, .exit_code = 1}).reason.cause, "CUDA out of memory");
  EXPECT_EQ(crash(log + last).outcome, Outcome::out_of_memory);
}

TEST(Failures, TheCauseIsTheLastExceptionOfAChainUnderAnyPrefix) {
  for (const char* prefix : {"", "[rank4]: ", " 4: ", "node7: ", "[1,4]<stderr>:"}) {
    EXPECT_THAT(
        crash(traceback("KeyError: 1", prefix) + traceback("lib.Halt: no data", prefix) + "bye\n")
            .reason.cause,
        testing::EndsWith("lib.Halt: no data"));
  }
}

TEST(Failures, UnderTorchrunTheRootCauseIsNamed) {
  const std::string peer = traceback("RuntimeError: Connection closed by peer", "[rank0]: ");
  const std::string other = traceback("ValueError: late", "[rank2]: ");
  EXPECT_EQ(crash(peer + other + traceback("IndexError: 9", "[rank1]: ") + summary(1, 1, "none"))
                .reason.cause,
            "[rank1]: IndexError: 9");
  EXPECT_EQ(crash(traceback("IndexError: 9") + summary(1, 1, "none")).reason.cause,
            "IndexError: 9");
  EXPECT_THAT(crash(peer + summary(1, -11, "Signal 11 (SIGSEGV) received by PID 7")).reason.cause,
              HasSubstr("SIGSEGV"));
  EXPECT_EQ(crash(peer + summary(1, -9, "Signal 9 (SIGKILL) received by PID 7")).outcome,
            Outcome::likely_out_of_memory);
}

TEST(Failures, SigkillIsLikelyOutOfMemory) {
  EXPECT_EQ(crash("step 4\n", 137).outcome, Outcome::likely_out_of_memory);
  EXPECT_EQ(crash("*** JOB 1 ON n CANCELLED AT 9 DUE TO TIME LIMIT ***", 137).outcome,
            Outcome::timeout);
}

TEST(Failures, WithoutATracebackTheLastWordsAreTheCause) {
  EXPECT_EQ(crash("usage: t.py\nt.py: error: unknown flag\n\n", 2).reason.cause,
            "exit status 2: t.py: error: unknown flag");
  EXPECT_EQ(crash("", 3).reason.cause, "exit status 3");
}

TEST(Failures, AKilledWorkerCountsThoughItsParentExitsWithZero) {
  const Attempt attempt =
      read(kSpeed, {"speed=5\n", "error: Detected 2 oom-kill event(s) in step 1.0\n"});
  EXPECT_EQ(attempt.outcome, Outcome::out_of_memory);
  EXPECT_EQ(value(attempt, "speed"), -1);
  EXPECT_EQ(read(kSpeed, {"speed=5\n", "go.sh: line 2:  41 Killed      python t.py\n"}).outcome,
            Outcome::likely_out_of_memory);
  EXPECT_EQ(
      read(kSpeed, {"speed=5\n", traceback("IndexError: 9") + summary(0, 1, "none")}).reason.cause,
      "IndexError: 9");
}

TEST(Failures, AnErrorThatTrainingSurvivedIsAWarning) {
  const std::string steps = lines(5, [](int) { return "speed=5"; });
  for (const std::optional<int> code : {std::optional(0), std::optional<int>()}) {
    const Attempt attempt =
        read(kSpeed, {.out = traceback("MemoryError") + steps, .exit_code = code});
    EXPECT_EQ(attempt.outcome, Outcome::ok);
    EXPECT_THAT(attempt.warnings, Contains(says(NoticeCode::survived_error, "MemoryError")));
  }
  EXPECT_EQ(read(kSpeed, {.out = steps + traceback("KeyError: 1"), .exit_code = {}}).outcome,
            Outcome::failed);
  const std::string at_exit = "Exception ignored in: <function f>\n" + traceback("TypeError: x");
  EXPECT_EQ(read(kSpeed, {.out = steps + at_exit, .exit_code = {}}).outcome, Outcome::ok);
}

TEST(Failures, AnErrorBeforeTrainingBeganIsNotWhyItEnded) {
  const std::string log = traceback("ImportError: no apex") + "speed=5\n";
  EXPECT_EQ(read(kSpeed, {.out = log, .exit_code = {}}).outcome, Outcome::ok);
  EXPECT_EQ(read(kSpeed, {.out = log, .err = "disk is full", .exit_code = 1}).reason.cause,
            "exit status 1: disk is full");
}

TEST(Failures, ATrainerThatLogsALossOfZeroBesideANaNNormHasDiverged) {
  const std::string healthy = "{'loss': '3.1', 'grad_norm': '0.8', 'epoch': '0.1'}\n";
  const std::string scaled = "{'loss': 3.2, 'grad_norm': nan, 'epoch': 0.1}\n";
  const std::string zero = "{'loss': 0.0, 'grad_norm': nan, 'epoch': 0.2}\n";
  EXPECT_EQ(read({}, {healthy + zero}).outcome, Outcome::diverged);
  EXPECT_EQ(value(read(kAuto, {healthy + zero}), "loss"), -1);
  EXPECT_EQ(read({}, {healthy + scaled}).outcome, Outcome::ok);
  EXPECT_EQ(read({}, {zero + healthy}).outcome, Outcome::ok);
}

std::string steps(int first, int count) {
  return lines(count,
               [&](int i) { return fmt::format("step {} loss 2.0 50 samples/s", first + i); });
}

TEST(Failures, RocmMigAndRayAreOutOfMemoryInTheirOwnWords) {
  const std::string hsa = "Aborting with error : HSA_STATUS_ERROR_OUT_OF_RESOURCES: Code: 0x1008 ";
  for (const std::string& words :
       {hsa + "Available Free mem : 52 MB\nFatal Python error: Aborted\n",
        traceback("RuntimeError: NVML_SUCCESS == r INTERNAL ASSERT FAILED at "
                  "\"c10/cuda/CUDACachingAllocator.cpp\":830"),
        traceback("ray.exceptions.ActorDiedError: The actor died") +
            "Task was killed due to the node running low on memory.\n"}) {
    EXPECT_EQ(crash(words).outcome, Outcome::out_of_memory) << words;
  }
  EXPECT_EQ(crash(hsa + "Available Free mem : 61000 MB").outcome, Outcome::failed);
}

TEST(Failures, AWrappedExceptionIsTheCauseOfItsWrapper) {
  const std::string from =
      "\nThe above exception was the direct cause of the following exception:\n";
  EXPECT_EQ(scan(traceback("KeyError: 1") + from + traceback("OSError: no model")).reason.cause,
            "KeyError: 1; raised as OSError: no model");
  const Attempt loader = scan(
      traceback("RuntimeError: DataLoader worker (pid 3) is killed by signal: Bus error. It is "
                "possible that dataloader's workers are out of shared memory.") +
      from + traceback("RuntimeError: DataLoader worker (pid(s) 3) exited unexpectedly"));
  EXPECT_THAT(loader.reason.cause, testing::EndsWith("shared memory."));
  EXPECT_THAT(loader.reason.hint, HasSubstr("/dev/shm"));
}

TEST(Failures, ATracebackCountsWithoutItsFirstLineAndAWarningsStackDoesNot) {
  const std::string frame = "  File \"t.py\", line 3, in f\n    g()\n";
  EXPECT_EQ(scan(frame + "KeyError: 1\n").reason.cause, "KeyError: 1");
  EXPECT_EQ(scan(steps(0, 5) + frame + "Message: 'done'\n").outcome, Outcome::ok);
}

TEST(Failures, WhatFollowsAStopFromOutsideIsItsEcho) {
  const std::string killed = "srun: error: n1: task 0: Killed\n";
  const std::string cancelled = "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 9 ***\n";
  EXPECT_THAT(scan(cancelled + traceback("OSError: pipe") + killed).reason.cause,
              HasSubstr("CANCELLED"));
  EXPECT_EQ(scan(killed + cancelled).outcome, Outcome::likely_out_of_memory);
}

TEST(Failures, ARunKeepsItsSpeedAtItsTimeLimitAndGoesOnAfterARequeue) {
  for (const std::string limit : {"*** JOB 1 ON n CANCELLED AT 9 DUE TO TIME LIMIT ***\n",
                                  "Caught signal SIGUSR2 on n: this job is timed-out.\n"}) {
    const Attempt stopped = scan(steps(0, 9) + limit);
    EXPECT_EQ(stopped.outcome, Outcome::timeout);
    EXPECT_EQ(value(stopped, "throughput"), 50);
    EXPECT_EQ(scan(steps(0, 9) + limit + steps(5, 9)).outcome, Outcome::ok);
    EXPECT_EQ(scan(steps(0, 9) + limit + "Resuming\n" + steps(9, 9)).outcome, Outcome::ok);
    EXPECT_EQ(scan(steps(0, 9) + limit + steps(9, 9)).outcome, Outcome::timeout);
    // The other ranks only waited for the one that had failed.
    EXPECT_EQ(scan(steps(0, 9) + traceback("KeyError: 1") + limit).reason.cause, "KeyError: 1");
  }
}

TEST(Failures, AnErrorThatWasSurvivedIsNotTheCauseOfALaterOne) {
  const std::string log = steps(0, 5) + traceback("MemoryError") + steps(5, 5);
  for (const std::optional<int> code : {std::optional(1), std::optional<int>()}) {
    const Attempt attempt = read(kAuto, {.out = log + traceback("KeyError: 1"), .exit_code = code});
    EXPECT_EQ(attempt.reason.cause, "KeyError: 1");
    EXPECT_THAT(attempt.warnings, Contains(says(NoticeCode::survived_error, "MemoryError")));
  }
}

TEST(Failures, AnErrorInTheCleanUpIsAWarningAndOneInSavingIsNot) {
  const std::string done = steps(0, 5) + "Training completed\n";
  const std::string finalizer =
      "Traceback (most recent call last):\n  File \"util.py\", line 3, in _run_finalizers\n"
      "OSError: gone\n";
  for (const std::string& log :
       {steps(0, 5) + finalizer,
        done + "Segmentation fault\nsrun: error: n1: task 0: Exited with exit code 139\n"}) {
    EXPECT_EQ(value(scan(log), "throughput"), 50) << log;
    EXPECT_THAT(scan(log).warnings, Contains(says(NoticeCode::survived_error, "clean-up")));
  }
  EXPECT_EQ(scan(done + traceback("OSError: disk full") + finalizer).reason.cause,
            "OSError: disk full");
  EXPECT_EQ(scan(steps(0, 5) + "Segmentation fault\n").outcome, Outcome::failed);
}

TEST(Failures, MegatronHasDivergedIfItsNormStaysNaNAtTheLowestScale) {
  const auto line = [](const char* scale, const char* norm) {
    return fmt::format(
        "iteration 1/9 | elapsed time per iteration (ms): 9 | loss scale: {} | grad "
        "norm: {} |\n",
        scale, norm);
  };
  EXPECT_EQ(scan(line("1.0", "nan")).outcome, Outcome::diverged);
  EXPECT_EQ(scan(line("1.0", "nan") + line("1.0", "0.5")).outcome, Outcome::ok);
  EXPECT_EQ(scan(line("4096.0", "nan")).outcome, Outcome::ok);
}

struct Shape {
  std::string line;  ///< With {0} for the step, {1} for the speed and {2} for the loss.
  std::string evaluation;
  std::string metric;
  double factor = 1;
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
  EXPECT_EQ(value(aborted, "seconds_to_target"), -1);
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

TEST(Presets, TakeBoundsAndFeedExpressionsWithoutLosingTheFirstPlace) {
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
