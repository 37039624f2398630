#include "predict/fit_planner.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

namespace trainmark {
namespace {

using testing::HasSubstr;

/// A model of 100 weights in bf16, whose sample takes 50 bytes, or 10 with checkpointing.
Forecast forecast_of(const Properties& parameters, uint64_t capacity) {
  double state = parameters.get("optimizer") == "adamw" ? 800 : 600;
  if (parameters.get("method") == "lora") state = 200;
  if (parameters.get("method") == "qlora") state = 50;
  if (parameters.get("precision") == "fp32") state *= 2;
  state /= static_cast<double>(count_of(parameters, "devices"));
  const double sample = parameters.get("checkpointing") == "on" ? 10 : 50;
  return {.phases = {{"backward", state, sample, state}},
          .capacity = {capacity},
          .fixed_reserve = {20},
          .parameter_count = 100};
}

struct Fit {
  Suite suite{.kind = SuiteKind::fit, .workloads = {{}}};
  Job job;
  std::vector<Attempt> attempts;
  std::vector<Attempt> verdicts;
  std::vector<Finding> findings;

  Fit& add(const std::string& batch) {
    job.trials.push_back(suite.trials.size());
    suite.add({.name = "batch={batch}",
               .parameters = {{"batch", batch},
                              {"method", "full"},
                              {"precision", "bf16"},
                              {"optimizer", "adamw"},
                              {"device", "cuda"},
                              {"checkpointing", "off"}}});
    return *this;
  }

  /// With no capacity, nothing can be traced.
  Fit& run(std::optional<uint64_t> capacity) {
    const auto planner = make_fit_planner(suite, job);
    for (const Attempt& earlier : attempts) planner->observe(earlier);
    while (auto proposal = planner->propose()) {
      Attempt& attempt = proposal->attempt;
      if (attempt.action == Action::predict) {
        attempt.outcome = capacity ? Outcome::ok : Outcome::unsupported;
        attempt.reason.cause = capacity ? "" : "cannot be traced";
        if (capacity) attempt.forecast = forecast_of(attempt.trial.parameters, *capacity);
      } else {
        verdicts.push_back(attempt);
      }
      attempts.push_back(attempt);
      planner->observe(attempt);
    }
    findings = planner->findings();
    return *this;
  }
};

TEST(FitPlanner, TheLargestBatchLeavesRoomForTheReserve) {
  const Fit fit = Fit().add("auto").run(1019);
  EXPECT_EQ(fit.verdicts.at(0).trial.name, "batch=3");
  EXPECT_EQ(fit.verdicts.at(0).outcome, Outcome::ok);
  EXPECT_EQ(value_of(fit.verdicts.at(0).metrics, "peak_memory_bytes"), 950);
  EXPECT_EQ(value_of(fit.verdicts.at(0).metrics, "activation_bytes"), 150);
  EXPECT_EQ(value_of(fit.verdicts.at(0).metrics, "memory_headroom_bytes"), 49);
  EXPECT_EQ(fit.findings.at(0).batch, 3);
  EXPECT_EQ(Fit().add("auto").run(1020).findings.at(0).batch, 4);
}

TEST(FitPlanner, ABoundOnTheBatchIsKeptAndNamed) {
  Fit fit;
  fit.suite.settings.max_batch = 2;
  fit.add("auto").run(5000);
  EXPECT_EQ(fit.findings.at(0).batch, 2);
  EXPECT_EQ(fit.findings.at(0).stop, "max-batch");
}

TEST(FitPlanner, OnePredictionServesAllBatches) {
  const Fit fit = Fit().add("1").add("8").add("9000000000000000000").run(1020);
  EXPECT_EQ(fit.attempts.size(), 4);
  EXPECT_EQ(fit.verdicts.at(1).outcome, Outcome::predicted_out_of_memory);
  EXPECT_EQ(fit.verdicts.at(1).reason.hint, "it fits with --batch 4");
  EXPECT_EQ(fit.verdicts.at(2).outcome, Outcome::predicted_out_of_memory);
}

TEST(FitPlanner, WhereNothingFitsTheMildestChangeAndTheFewestDevicesAreNamed) {
  const auto hint = [](uint64_t capacity) {
    return Fit().add("auto").run(capacity).verdicts.at(0).reason.hint;
  };
  EXPECT_EQ(hint(850),
            "it fits with --checkpointing on (batch up to 3), or with --devices 2 --parallel fsdp "
            "(batch up to 8)");
  EXPECT_THAT(hint(700), HasSubstr("with --optimizer adamw-8bit ("));
  EXPECT_THAT(hint(640), HasSubstr("with --checkpointing on --optimizer adamw-8bit ("));
  EXPECT_THAT(hint(300), HasSubstr("with --method lora ("));
  EXPECT_THAT(hint(300), HasSubstr("--devices 4 --parallel fsdp ("));
  EXPECT_THAT(hint(90), HasSubstr("with --method qlora --checkpointing on ("));
  EXPECT_THAT(hint(25), HasSubstr("no change"));
}

TEST(FitPlanner, ChangesThatCannotHelpAreNotTraced) {
  EXPECT_EQ(Fit().add("auto").run(300).attempts.size(),
            4);  // Itself, LoRA, 4 devices, the verdict.
}

TEST(FitPlanner, AModelThatCannotBeTracedSaysSo) {
  const Fit fit = Fit().add("auto").run(std::nullopt);
  EXPECT_EQ(fit.verdicts.at(0).outcome, Outcome::unsupported);
  EXPECT_EQ(fit.verdicts.at(0).reason.cause, "cannot be traced");
}

TEST(FitPlanner, ResumingAnywhereRepeatsNothing) {
  const Fit whole = Fit().add("auto").add("2").run(640);
  for (size_t kept = 0; kept <= whole.attempts.size(); ++kept) {
    Fit resumed = whole;
    resumed.attempts.resize(kept);
    EXPECT_EQ(resumed.run(640).attempts.size(), whole.attempts.size());
    EXPECT_EQ(resumed.attempts.back().reason.hint, whole.attempts.back().reason.hint);
  }
}

TEST(FitPlanner, NoRemedyIsOneThatTheTargetRefuses) {
  const auto hint = [](const char* gpu, const Properties& axes, uint64_t capacity) {
    Fit fit;
    fit.suite.settings.gpu = gpu;
    fit.add("auto").suite.trials[0].parameters.merge(axes);
    return fit.run(capacity).verdicts.at(0).reason.hint;
  };
  const Properties fp32{{"precision", "fp32"}, {"method", "lora"}};
  EXPECT_THAT(hint("a100-40gb", fp32, 300), HasSubstr("fits with --precision bf16 ("));
  EXPECT_THAT(hint("v100-32gb", fp32, 300), HasSubstr("fits with --precision fp16 ("));
  // fsdp cannot run with adafactor, and tensor parallelism cannot with qlora.
  EXPECT_EQ(hint("", {{"optimizer", "adafactor"}}, 300),
            "it fits with --method lora (batch up to 1)");
  EXPECT_THAT(hint("", {{"devices", "2"}, {"parallel", "tp2"}}, 60),
              testing::Not(HasSubstr("qlora")));
}

}  // namespace
}  // namespace trainmark
