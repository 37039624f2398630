#include "predict/fit_planner.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>

namespace trainmark {
namespace {

using testing::HasSubstr;

/// A model of 100 weights in bf16, whose sample takes 50 bytes, or 10 with checkpointing.
/// Where a trial has the axis `loss`, whole logits take 100 more.
Forecast forecast_of(const Properties& parameters, uint64_t capacity) {
  double state = parameters.get("optimizer") == "adamw" ? 800 : 600;
  if (parameters.get("method") == "lora") state = 200;
  if (parameters.get("method") == "qlora") state = 50;
  if (parameters.get("precision") == "fp32") state *= 2;
  state /= static_cast<double>(count_of(parameters, "devices"));
  const double logits = parameters.get("loss") == "default" ? 100 : 0;
  const double sample = logits + (parameters.get("checkpointing") == "on" ? 10 : 50);
  return {.phases = {{"backward", state, sample, state, 0, 0, BatchLine{0, logits}}},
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
  /// If set, forecasts are emulated, and this says what the allocator wastes in a trial.
  std::function<double(const Properties&)> waste;

  /// The batches that were emulated with the default allocator.
  [[nodiscard]] std::vector<int64_t> emulated() const {
    std::vector<int64_t> batches;
    for (const Attempt& each : attempts) {
      const bool is_emulation = each.action == Action::predict && each.forecast &&
                                !each.forecast->verdicts.empty() &&
                                each.trial.parameters.get("allocator") == "default";
      if (is_emulation) batches.push_back(count_of(each.trial.parameters, "batch"));
    }
    return batches;
  }

  void emulate(const Properties& parameters, Forecast& forecast) const {
    const int64_t batch = count_of(parameters, "batch");
    const Bytes live = forecast_of(parameters, 0).peak(batch);
    const Bytes reserved{live.count + static_cast<uint64_t>(waste(parameters))};
    forecast.verdicts.push_back({batch, reserved <= forecast.capacity, live, reserved, 3});
  }

  Fit& add(const std::string& batch) {
    job.trials.push_back(suite.trials.size());
    suite.add({.name = "batch={batch}",
               .parameters = {{"batch", batch},
                              {"method", "full"},
                              {"precision", "bf16"},
                              {"optimizer", "adamw"},
                              {"device", "cuda"},
                              {"allocator", "default"},
                              {"checkpointing", "off"}}});
    return *this;
  }

  /// With no capacity, nothing can be traced.
  Fit& run(std::optional<uint64_t> capacity) {
    const auto planner = make_fit_planner(suite, job);
    for (const Attempt& earlier : attempts) planner->observe(earlier);
    while (auto proposal = planner->propose()) {
      Attempt& attempt = proposal->attempt;
      if (attempt.action == Action::predict && attempt.forecast) {
        attempt.outcome = Outcome::ok;
        emulate(attempt.trial.parameters, *attempt.forecast);
      } else if (attempt.action == Action::predict) {
        attempt.outcome = capacity ? Outcome::ok : Outcome::unsupported;
        attempt.reason.cause = capacity ? "" : "cannot be traced";
        if (capacity) attempt.forecast = forecast_of(attempt.trial.parameters, *capacity);
        if (attempt.forecast) attempt.forecast->is_emulated = waste != nullptr;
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

TEST(FitPlanner, WhatCanChangeTheLearningIsMarkedAndComesLast) {
  const auto hint = [](uint64_t capacity) {
    Fit fit;
    fit.add("auto").suite.trials[0].parameters.set("loss", "default");
    return fit.run(capacity).verdicts.at(0).reason.hint;
  };
  // 8-bit AdamW alone would fit too.
  EXPECT_THAT(hint(835), testing::StartsWith(
                             "it fits with --checkpointing on --loss chunked (batch up to 1), or"));
  EXPECT_EQ(hint(800),
            "it fits with --devices 2 --parallel fsdp (batch up to 2), or with --optimizer "
            "adamw-8bit (batch up to 1; this can change what is learned)");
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
  EXPECT_THAT(hint("a100-40gb", fp32, 300), HasSubstr("with --precision bf16 ("));
  EXPECT_THAT(hint("v100-32gb", fp32, 300), HasSubstr("with --precision fp16 ("));
  // fsdp cannot run with adafactor, and tensor parallelism cannot with qlora.
  EXPECT_EQ(hint("", {{"optimizer", "adafactor"}}, 300),
            "it fits with --method lora (batch up to 1; this can change what is learned)");
  EXPECT_THAT(hint("", {{"devices", "2"}, {"parallel", "tp2"}}, 60),
              testing::Not(HasSubstr("qlora")));
}

/// Live tensors of 800 + 50 × batch would allow 40 in the 2800 that these tests have.
Fit emulated(std::function<double(const Properties&)> waste, const std::string& batch = "auto") {
  return Fit{.waste = std::move(waste)}.add(batch).run(2800);
}

double wastes_30_a_sample(const Properties& parameters) {
  const auto batch = static_cast<double>(count_of(parameters, "batch"));
  return parameters.get("allocator") == "default" ? 30 * batch : 60;
}

TEST(FitPlanner, TheEmulatorHasTheLastWordAndBisects) {
  const Fit fit = emulated(wastes_30_a_sample);
  const Attempt& answer = fit.verdicts.at(0);
  EXPECT_EQ(answer.trial.name, "batch=25");
  EXPECT_EQ(value_of(answer.metrics, "peak_memory_bytes"), 2050);
  EXPECT_EQ(value_of(answer.metrics, "peak_reserved_bytes"), 2800);
  EXPECT_EQ(answer.settings.get("predicted_by"), "emulator");
  EXPECT_THAT(fit.emulated(), testing::IsSupersetOf({25, 26, 28}));
  EXPECT_LE(fit.emulated().size(), 9);
  EXPECT_EQ(answer.warnings.at(0).cause, "with --allocator expandable a batch of 38 fits");
}

TEST(FitPlanner, ExpandableSegmentsAreNotAdvisedWhereTheyBuyNothing) {
  EXPECT_THAT(emulated([](const Properties&) { return 200; }).verdicts.at(0).warnings,
              testing::IsEmpty());
}

TEST(FitPlanner, ABatchThatFailsBelowOnesThatRunDoesNotEndTheSearch) {
  const auto gap = [](const Properties& parameters) {
    const int64_t batch = count_of(parameters, "batch");
    return batch == 19 || batch > 23 ? 9000 : 0;
  };
  const Fit fit = emulated(gap);
  ASSERT_THAT(fit.emulated(), testing::Contains(19));
  EXPECT_EQ(fit.findings.at(0).batch, 23);
}

TEST(FitPlanner, AGivenBatchIsEmulatedUnlessItsTensorsAloneAreTooLarge) {
  const Attempt fragmented = emulated(wastes_30_a_sample, "33").verdicts.at(0);
  EXPECT_EQ(fragmented.outcome, Outcome::predicted_out_of_memory);
  EXPECT_THAT(fragmented.reason.cause, HasSubstr("in step 3, with 990 B reserved but unusable"));
  EXPECT_EQ(fragmented.reason.hint, "it fits with --batch 25");
  EXPECT_EQ(value_of(fragmented.metrics, "peak_reserved_bytes"), std::nullopt);

  const Fit huge = emulated(wastes_30_a_sample, "9000000000000000000");
  EXPECT_EQ(huge.verdicts.at(0).outcome, Outcome::predicted_out_of_memory);
  EXPECT_EQ(huge.verdicts.at(0).settings.get("predicted_by"), "fake-tensors");
  EXPECT_THAT(huge.emulated(), testing::Each(testing::Lt(43)));
}

TEST(FitPlanner, ARemedysBatchIsEmulatedToo) {
  const Fit fit = Fit{.waste = [](const Properties&) { return 25; }}.add("auto").run(860);
  EXPECT_THAT(fit.verdicts.at(0).reason.hint, HasSubstr("--checkpointing on (batch up to 3)"));
}

TEST(FitPlanner, ResumingBetweenEmulationsRepeatsNone) {
  const Fit whole = emulated(wastes_30_a_sample);
  for (size_t kept = 0; kept < whole.attempts.size(); ++kept) {
    Fit resumed = whole;
    resumed.attempts.resize(kept);
    EXPECT_EQ(resumed.run(2800).emulated(), whole.emulated());
  }
}

}  // namespace
}  // namespace trainmark
