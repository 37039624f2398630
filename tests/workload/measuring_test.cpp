#include "workload/torch/measuring.h"

#include <gmock/gmock.h>

#include "base/json.h"
#include "core/metric_table.h"
#include "notices.h"
#include "workload/log_writer.h"
#include "workload/step_metrics.h"

namespace trainmark {
namespace {

using testing::Contains;
using testing::HasSubstr;

/// Speaks the protocol for ranks whose step times are given.
struct ScriptedWorker : WorkerClient {
  int replicas = 1;
  std::function<Json(int)> step;

  void ask(const Json& /*request*/, const Listener& listener, Attempt& attempt) override {
    Json answer = listener({{"event", "built"},
                            {"replicas", replicas},
                            {"tokens_per_sample", 100},
                            {"flops", {{"trained", 1e12}, {"frozen", 1e11}, {"attention", 1e10}}}});
    for (int number = 0; answer.at("op") == "step"; ++number) {
      Json event{{"event", "step"}, {"loss", 2.0}};
      event.update(step(number));
      answer = listener(event);
    }
    listener(
        {{"event", "memory"}, {"peak_bytes", {10, 30, 20, 10}}, {"solo_seconds", {1, 1, 2, 1}}});
    attempt.outcome = Outcome::ok;
  }
};

Attempt measure(ScriptedWorker& worker, const Properties& parameters) {
  Suite suite{.workloads = {{.what = ModelWorkload{"m"}}}, .settings = {.steps = 10, .warmup = 2}};
  suite.add({.parameters = parameters});
  const Proposal proposal{.attempt = {.trial = suite.trials[0]}};
  Attempt attempt = proposal.attempt;
  Sampler sampler;
  sampler.begin({}, {});
  const TemporaryFolder logs;
  const Extractor extractor({});
  Watch watch(logs.path(), extractor, sampler, {});
  const ProgressSink progress{.status = [](const std::string&) {}};
  measure_model(worker, {suite, proposal, Placement(), watch, sampler, progress}, attempt);
  return attempt;
}

TEST(ModelAttempt, TokensCountOncePerReplicaWithAccumulationOverTheSlowestRank) {
  ScriptedWorker worker;
  worker.replicas = 2;  // Four devices: two replicas of two tensor-parallel ranks.
  worker.step = [](int) { return Json{{"seconds", {1.0, 1.0, 2.0, 1.0}}}; };
  const Attempt attempt = measure(worker, {{"batch", "3"}, {"accumulate", "5"}, {"devices", "4"}});
  EXPECT_EQ(value_of(attempt.metrics, "samples_per_second"), 15);
  EXPECT_EQ(value_of(attempt.metrics, "tokens_per_second"), 1500);
  EXPECT_EQ(value_of(attempt.metrics, "tokens_per_second_per_device"), 375);
  EXPECT_EQ(value_of(attempt.metrics, "peak_memory_bytes"), 30);
  EXPECT_DOUBLE_EQ(*value_of(attempt.metrics, "tflops_per_device"), 6.46 * 15 / 4);
  EXPECT_EQ(value_of(attempt.metrics, "mfu"), std::nullopt);
  EXPECT_THAT(attempt.warnings, Contains(says(NoticeCode::straggler, "rank 2 is a straggler")));
}

TEST(ModelAttempt, StepsWhoseUpdateWasSkippedAreNoSamples) {
  ScriptedWorker worker;
  worker.step = [](int n) { return Json{{"seconds", {n < 20 ? 0.1 : 1.0}}, {"updated", n >= 20}}; };
  EXPECT_EQ(value_of(measure(worker, {{"batch", "1"}}).metrics, "step_seconds"), 1.0);
  worker.step = [](int) { return Json{{"seconds", {0.1}}, {"updated", false}}; };
  EXPECT_EQ(measure(worker, {{"batch", "1"}}).outcome, Outcome::diverged);
}

TEST(ModelAttempt, ALossThatIsNotFiniteGivesNoNumber) {
  ScriptedWorker worker;
  worker.step = [](int n) {
    return Json{{"seconds", {1.0}}, {"loss", n < 4 ? Json(2.0) : Json()}};
  };
  const Attempt attempt = measure(worker, {{"batch", "1"}});
  EXPECT_EQ(attempt.outcome, Outcome::diverged);
  EXPECT_THAT(attempt.reason.cause, HasSubstr("step 5"));
  EXPECT_TRUE(attempt.metrics.empty());
}

TEST(ModelMetrics, MfuEnergyAndHeadroomFollowFromTheDevices) {
  const StepFacts report{.samples_per_step = 4,
                         .tokens_per_sample = 500,
                         .flops_per_sample = 78e12,
                         .peak_device_bytes = 60};
  const Telemetry telemetry{.capacity = Bytes{80}, .watts = 300, .peak_flops = 312e12};
  const Metrics metrics = step_metrics(report, {9, 2, 2}, {1, {2, 1.6, 2.5, 2}}, telemetry, {});
  EXPECT_EQ(value_of(metrics, "mfu"), 0.5);
  EXPECT_EQ(value_of(metrics, "joules_per_token"), 0.3);
  EXPECT_EQ(value_of(metrics, "memory_headroom_bytes"), 20);
  EXPECT_EQ(metrics[0].low, 800);
  EXPECT_EQ(metrics[0].high, 1250);
}

TEST(LogWriter, KeepsTheHeadAndTailOfAFloodHoweverItIsCut) {
  const TemporaryFolder folder;
  const std::string_view text = "abcdefghijklmnopqrstuvwxyz";
  for (size_t piece = 1; piece <= text.size(); ++piece) {
    LogWriter log(folder.path() / "log", Bytes{4}, Bytes{5});
    for (size_t at = 0; at < text.size(); at += piece) log.append(text.substr(at, piece));
    EXPECT_THAT(log.finish(), HasSubstr("lacks 17 B"));
    EXPECT_EQ(try_read_file(folder.path() / "log"), "abcd\n[trainmark left out 17 B here]\nvwxyz");
  }
}

}  // namespace
}  // namespace trainmark
