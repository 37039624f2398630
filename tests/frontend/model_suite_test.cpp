#include "frontend/model/model_suite.h"

#include <gmock/gmock.h>

namespace trainmark {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const ModelFacts kText{.task = "causal-lm", .max_context = 512, .attention = "sdpa"};

Suite suite_of(ModelStudy study, const ModelFacts& facts = kText, bool gpu = false) {
  study.models = {"tiny-llama"};
  Suite suite;
  add_models(suite, study, [&](const auto&) {
    return Inventory{.versions = {{"peft", "1"}},
                     .gpus = std::vector<GpuFacts>(gpu ? 1 : 0),
                     .bf16 = gpu,
                     .models = {facts}};
  });
  return suite;
}

std::vector<std::string> names_of(const Suite& suite) {
  std::vector<std::string> names;
  for (const Trial& trial : suite.trials) names.push_back(shown_name(trial));
  return names;
}

TEST(ModelSuite, DefaultsFollowTheModelAndTheMachine) {
  const Properties cpu = suite_of({}).trials.at(0).parameters;
  EXPECT_EQ(cpu.get("seq"), "512");
  EXPECT_EQ(cpu.get("precision"), "fp32");
  EXPECT_EQ(cpu.get("parallel"), "none");
  const Properties gpu = suite_of({}, kText, true).trials.at(0).parameters;
  EXPECT_EQ(gpu.get("device"), "cuda");
  EXPECT_EQ(gpu.get("precision"), "bf16");
}

TEST(ModelSuite, AnAxisThatDoesNotApplyMakesNoTrials) {
  const Suite suite =
      suite_of({.axes = {{"method", {"FULL", "lora", "full"}}, {"lora-rank", {"4", "8"}}}});
  EXPECT_THAT(names_of(suite), ElementsAre("tiny-llama full seq=512 batch=auto",
                                           "tiny-llama lora seq=512 batch=auto lora-rank=4",
                                           "tiny-llama lora seq=512 batch=auto lora-rank=8"));
  EXPECT_EQ(suite_of({.axes = {{"seq", {"1", "2"}}}}, {.has_tokens = false}).trials.size(), 1);
}

TEST(ModelSuite, ARotaryModelMayGoBeyondItsContextButNotByDefault) {
  ModelFacts rotary = kText;
  rotary.is_rotary = true;
  const Trial longer = suite_of({.axes = {{"seq", {"8k"}}}}, rotary).trials.at(0);
  EXPECT_EQ(longer.parameters.get("seq"), "8192");
  EXPECT_EQ(longer.verdict, Outcome::planned);
  EXPECT_EQ(suite_of({}, rotary).trials.at(0).parameters.get("seq"), "512");
}

TEST(ModelSuite, TheDefaultContextHoldsTheImage) {
  const Trial trial =
      suite_of({}, {.media_tokens = 1176, .has_images = true, .image_size = 336}).trials.at(0);
  EXPECT_EQ(trial.parameters.get("seq"), "2048");
  EXPECT_EQ(trial.parameters.get("image-size"), "336");
  EXPECT_FALSE(trial.parameters.has("audio-seconds"));
}

TEST(ModelSuite, InferenceDoesNotAccumulate) {
  const Suite suite = suite_of({.axes = {{"mode", {"infer"}}, {"accumulate", {"4", "8"}}}});
  ASSERT_EQ(suite.trials.size(), 1);
  EXPECT_EQ(suite.trials[0].parameters.get("accumulate"), "1");
}

TEST(ModelSuite, AGlobalBatchSetsTheAccumulationOfAGivenBatch) {
  const Suite suite = suite_of({.axes = {{"batch", {"4", "5"}}}, .global_batch = 32});
  EXPECT_EQ(suite.trials[0].parameters.get("accumulate"), "8");
  EXPECT_EQ(suite.trials[1].verdict, Outcome::unsupported);
}

TEST(ModelSuite, BatchesShareACell) {
  const Suite suite = suite_of({.axes = {{"batch", {"1", "2"}}, {"seq", {"8", "16"}}}});
  EXPECT_EQ(suite.trials[0].cell, suite.trials[1].cell);
  EXPECT_NE(suite.trials[1].cell, suite.trials[2].cell);
}

TEST(ModelSuite, AContextTooLongIsARowWhileAnotherFitsAndElseAnError) {
  const Trial trial = suite_of({.axes = {{"seq", {"512", "513"}}}}).trials.at(1);
  EXPECT_EQ(trial.verdict, Outcome::unsupported);
  EXPECT_THAT(trial.reason.cause, HasSubstr("longer than the 512"));
  EXPECT_THROW(suite_of({.axes = {{"seq", {"513"}}}}), InputError);
}

TEST(ModelSuite, AThousandsSeparatorIsNotReadAsAList) {
  EXPECT_THROW(suite_of({.axes = {{"seq", {"2", "048"}}}}), InputError);
}

}  // namespace
}  // namespace trainmark
