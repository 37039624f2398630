// Why a command failed, as its log tells it.
#include "notices.h"
#include "reader.h"

namespace trainmark {
namespace {

using testing::Contains;
using testing::HasSubstr;

const MetricPlan kSpeed{.rules = {{.name = "speed", .text = "speed=(\\d+)"}}};

std::string torchrun_summary(int rank, int code, const std::string& last) {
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
    EXPECT_NE(attempt.reason.cause, "") << words;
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
  EXPECT_EQ(
      crash(peer + other + traceback("IndexError: 9", "[rank1]: ") + torchrun_summary(1, 1, "none"))
          .reason.cause,
      "[rank1]: IndexError: 9");
  EXPECT_EQ(crash(traceback("IndexError: 9") + torchrun_summary(1, 1, "none")).reason.cause,
            "IndexError: 9");
  EXPECT_THAT(
      crash(peer + torchrun_summary(1, -11, "Signal 11 (SIGSEGV) received by PID 7")).reason.cause,
      HasSubstr("SIGSEGV"));
  EXPECT_EQ(crash(peer + torchrun_summary(1, -9, "Signal 9 (SIGKILL) received by PID 7")).outcome,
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
  EXPECT_EQ(value(attempt, "speed"), kNoValue);
  EXPECT_EQ(read(kSpeed, {"speed=5\n", "go.sh: line 2:  41 Killed      python t.py\n"}).outcome,
            Outcome::likely_out_of_memory);
  EXPECT_EQ(read(kSpeed, {"speed=5\n", traceback("IndexError: 9") + torchrun_summary(0, 1, "none")})
                .reason.cause,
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
  EXPECT_EQ(value(read(kAuto, {healthy + zero}), "loss"), kNoValue);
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

TEST(Failures, ErrorsAfterACancellationAreNotItsCause) {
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

}  // namespace
}  // namespace trainmark
