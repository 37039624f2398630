#include "predict/plan_planner.h"

#include <gtest/gtest.h>

#include <span>

#include "predict/reserve.h"
#include "training/point.h"

namespace trainmark {
namespace {

/// A model with 100 GiB of state, whose sample takes 1 GiB, on H100s with and without FSDP.
struct Planning {
  Planning() {
    suite.settings = {.global_batch = 64,
                      .gpu = "h100",
                      .goal = Goal{.amount = 64e3, .counts_tokens = false, .plans = 6}};
    for (const char* devices : {"1", "2", "4", "8"}) {
      for (const char* checkpointing : {"off", "on"}) {
        const Properties parameters{{"gpu", "h100"},
                                    {"device", "cuda"},
                                    {"devices", devices},
                                    {"batch", "auto"},
                                    {"parallel", *devices == '1' ? "none" : "fsdp"},
                                    {"checkpointing", checkpointing}};
        suite.add({.parameters = parameters, .kind = WorkloadKind::model});
      }
    }
  }

  static void trace(Attempt& attempt) {
    const TrainingPoint point(attempt.trial.parameters);
    const auto devices = static_cast<double>(point.devices);
    const double state = gibibytes(100).value() / devices;
    Forecast forecast{.is_emulated = true};
    forecast.phases.push_back({"backward", state, gibibytes(1).value(), state});
    allow_for_gpu(forecast, gibibytes(79), point.devices, {});
    attempt.forecast = forecast;
    Operation gathering{.kind = "all-gather", .variant = "awaited", .bytes = {1e9}, .count = {1}};
    gathering.sizes = {BatchLine{devices}, BatchLine{1}};
    const Operation work{
        .kind = "streamed", .bytes = {0, point.checkpointing ? 4e11 : 3e11}, .count = {1}};
    RecordedPhase phase{"forward", Repeat::first_micro_batch, 0, {work, gathering}};
    attempt.record.emplace().phases.push_back(std::move(phase));
  }

  /// The plans. With `resumes`, a new planner replays all attempts before each proposal.
  std::vector<Attempt> run(bool resumes = false) {
    std::unique_ptr<Planner> planner = make_plan_planner(suite);
    std::vector<Attempt> all;
    while (auto proposal = planner->propose()) {
      Attempt& attempt = all.emplace_back(proposal->attempt);
      if (attempt.action == Action::predict) attempt.outcome = Outcome::ok;
      if (attempt.action == Action::predict && attempt.forecast) {
        const int64_t batch = count_of(attempt.trial.parameters, "batch");
        attempt.forecast->verdicts.push_back({batch, batch <= largest, gibibytes(1), gibibytes(2)});
      } else if (attempt.action == Action::predict) {
        trace(attempt);
        ++traces;
      }
      if (resumes) planner = make_plan_planner(suite);
      for (const Attempt& each : std::span(all).last(resumes ? all.size() : 1))
        planner->observe(each);
    }
    std::erase_if(all, [](const Attempt& each) { return each.action == Action::predict; });
    return all;
  }

  Suite suite{.kind = SuiteKind::plan, .workloads = {{}}};
  int64_t largest = 64;  ///< That the emulator lets run.
  int traces = 0;
};

std::string settings_of(const std::vector<Attempt>& plans) {
  std::string text;
  for (const Attempt& plan : plans) {
    const Properties& axes = plan.trial.parameters;
    text += axes.get("devices") + ":" + axes.get("batch") + "x" + axes.get("accumulate") + " ";
  }
  return text;
}

TEST(PlanPlanner, OneTraceOfALayoutServesAllCountsAndEachPlanKeepsTheGlobalBatch) {
  Planning planning;
  const std::vector<Attempt> plans = planning.run();
  EXPECT_EQ(planning.traces, 2);
  ASSERT_EQ(plans.size(), 3);
  for (const Attempt& plan : plans) {
    EXPECT_EQ(global_batch_of(plan.trial), 64);
    EXPECT_EQ(plan.settings.get("predicted_by"), "emulator");
    EXPECT_DOUBLE_EQ(value_of(plan.metrics, "train_seconds").value_or(0),
                     1000 * value_of(plan.metrics, "step_seconds").value_or(1));
    EXPECT_LE(value_of(plans[0].metrics, "device_hours"), value_of(plan.metrics, "device_hours"));
  }
}

TEST(PlanPlanner, ABatchThatTheEmulatorRefusesGivesWayToASmallerOneAlsoAfterResuming) {
  Planning planning;
  planning.largest = 5;
  EXPECT_EQ(settings_of(planning.run()), "2:4x8 4:4x4 8:4x2 ");
  EXPECT_EQ(settings_of(planning.run(true)), "2:4x8 4:4x4 8:4x2 ");
}

TEST(PlanPlanner, WhereTheEmulatorRefusesAllItSaysWhatComesClosest) {
  Planning planning;
  planning.largest = 0;
  const std::vector<Attempt> plans = planning.run();
  ASSERT_EQ(settings_of(plans), "8:1x8 ");
  EXPECT_EQ(plans[0].outcome, Outcome::predicted_out_of_memory);
}

}  // namespace
}  // namespace trainmark
