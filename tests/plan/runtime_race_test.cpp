#include <gmock/gmock.h>

#include "core/metric_table.h"
#include "plan/rehearsal.h"
#include "stats/turns.h"

namespace trainmark {
namespace {

Suite suite_of_runtimes(int64_t repeat) {
  Suite suite{.settings = Settings{.repeat = repeat}};
  suite.workloads.push_back({.what = ModelWorkload{}});
  for (const char* runtime : {"torch", "onnxruntime", "openvino"}) {
    Trial trial{.name = runtime, .cell = "one", .kind = WorkloadKind::model};
    trial.parameters = {{"mode", "infer"}, {"runtime", runtime}, {"batch", "4"}};
    suite.add(trial);
  }
  return suite;
}

/// In a match each runtime is twice as fast as the one before it.
Machine machine_on_which(const std::string& fails) {
  return [fails](Attempt& attempt, const Proposal&) {
    if (attempt.action == Action::match) attempt.trial.name = "match";
    if (attempt.trial.name == fails) return attempt.fail({Outcome::failed, {}});
    attempt.metrics = {standard_metric("samples_per_second", 100)};
    if (attempt.action != Action::match) return;
    RoundOfTurns round;
    for (const Rival rival : attempt.rivals) round[rival] = 10 << rival;
    attempt.rounds = {round, round, round};
  };
}

TEST(RuntimeRace, AllRunAloneAndThenTakeTurnsOnce) {
  const Suite suite = suite_of_runtimes(2);
  const Rehearsal run = rehearse(suite, machine_on_which(""));
  EXPECT_EQ(story_of(run.attempts), "torch onnxruntime openvino torch onnxruntime openvino match");
  ASSERT_EQ(run.findings.size(), 3U);
  EXPECT_NEAR(run.findings[2].runtime.value_or(Contrast()).change_percent, 300, 1e-9);
  EXPECT_EQ(rehearse(suite, machine_on_which(""), run.attempts).attempts.size(), 7U);
  EXPECT_EQ(make_jobs(suite, Grain::fine).size(), 1U);
}

TEST(RuntimeRace, OneThatFailedTakesNoTurns) {
  const Rehearsal run = rehearse(suite_of_runtimes(1), machine_on_which("torch"));
  EXPECT_THAT(run.attempts.back().rivals, testing::ElementsAre(1, 2));
  ASSERT_EQ(run.findings.size(), 2U);
  EXPECT_NEAR(run.findings[1].runtime.value_or(Contrast()).change_percent, 100, 1e-9);
}

TEST(RuntimeRace, OneWithOtherThreadsTakesNoTurns) {
  Suite suite = suite_of_runtimes(1);
  suite.workloads.push_back({.what = ModelWorkload{}});
  suite.workloads.back().variables.set("OMP_NUM_THREADS", "2");
  suite.trials[1].workload = 1;
  EXPECT_THAT(rehearse(suite, machine_on_which("")).attempts.back().rivals,
              testing::ElementsAre(0, 2));
}

TEST(RuntimeRace, WholeAttemptsAlternateAfterAMatchThatFailed) {
  const Rehearsal run = rehearse(suite_of_runtimes(1), machine_on_which("match"));
  EXPECT_EQ(story_of(run.attempts),
            "torch onnxruntime openvino match:failed torch onnxruntime openvino torch onnxruntime "
            "openvino");
  EXPECT_TRUE(run.findings.empty());
}

}  // namespace
}  // namespace trainmark
