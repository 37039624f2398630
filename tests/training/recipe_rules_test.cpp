#include <gmock/gmock.h>

#include "training/device_table.h"
#include "training/rules.h"

namespace trainmark {
namespace {

std::string refusal(const Properties& parameters, const Target& target = {}) {
  const Objection objection = why_unsupported(TrainingPoint(parameters), target);
  return objection ? objection->line() : "it works";
}

TEST(RecipeRules, Fp8NeedsAGpuThatHasItAndTorchao) {
  const Properties fp8{{"device", "cuda"}, {"precision", "fp8"}};
  const auto on = [](const char* gpu) { return Target{.gpu_has_fp8 = target_gpu(gpu).has_fp8}; };
  EXPECT_EQ(refusal(fp8, on("a100-80gb")), "this GPU has no fp8; use --precision bf16");
  for (const char* gpu : {"l4", "h100", "mi300x"}) EXPECT_EQ(refusal(fp8, on(gpu)), "it works");
  EXPECT_THAT(refusal(fp8, {.packages = Properties()}), testing::HasSubstr("pip install torchao"));
  EXPECT_THAT(refusal({{"precision", "fp8"}, {"method", "qlora"}}), testing::HasSubstr("packed"));
}

TEST(RecipeRules, AChunkedLossIsForCausalModels) {
  EXPECT_EQ(refusal({{"loss", "chunked"}}, {.model = {.task = "causal-lm"}}), "it works");
  EXPECT_THAT(refusal({{"loss", "chunked"}}, {.model = {.task = "masked-lm"}}),
              testing::HasSubstr("not masked-lm"));
}

}  // namespace
}  // namespace trainmark
