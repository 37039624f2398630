#include "cli/model_flags.h"
#include "cli/trial_flags.h"

namespace trainmark {
namespace {

int model_command(const Arguments& arguments) {
  Execution execution = prepare_execution(arguments, read_settings(arguments));
  Suite suite{.kind = SuiteKind::model};
  add_models(suite, read_study(arguments),
             [&](const auto& models) { return execution.describe(models); });
  return conclude(arguments, execution, execution.run(std::move(suite)));
}

const Registration kModel([] {
  return Command{
      "model",
      "measure a model's training, with no data set and no weights",
      {"MODEL...", model_operand_help(), 1, kAny},
      model_flags() + measuring_flags() + trial_flags(),
      "  trainmark model HuggingFaceTB/SmolLM2-135M-Instruct --seq 128 --batch 1,2 --method "
      "full,lora\n"
      "  trainmark model llama-3-8b --seq 2048,8192 --method lora --batch auto\n"
      "  trainmark model llama-3-8b --devices 1,2,4,8 --parallel auto\n"
      "  trainmark model gpt2 --batch 8 --precision fp32,bf16 --repeat 5 --format md",
      model_command};
});

}  // namespace
}  // namespace trainmark
