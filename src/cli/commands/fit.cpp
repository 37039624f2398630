#include <algorithm>

#include "base/text.h"
#include "cli/model_flags.h"
#include "cli/slurm_flags.h"
#include "cli/trial_flags.h"

namespace trainmark {
namespace {

int fit_command(const Arguments& arguments) {
  ModelStudy study = read_study(arguments);
  study.hypothetical = true;
  Settings settings = read_settings(arguments);
  if (const auto name = arguments.value("gpu")) aim_at_gpu(*name, study, settings);
  Execution execution = prepare_execution(arguments, std::move(settings));
  Suite suite{.kind = SuiteKind::fit};
  add_models(suite, study, [&](const auto& models) { return execution.describe(models); });
  return conclude(arguments, execution, execution.run(std::move(suite)));
}

/// `fit` measures nothing and submits nothing. It takes those flags all the same, so that a command
/// line of `model` can be tried with it.
Flags predicting_flags() {
  Flags flags = model_flags() + trial_flags();
  const Flags slurm = slurm_flags();
  for (Flag& flag : flags) {
    flag.is_listed =
        std::ranges::count(slurm, flag.name, &Flag::name) == 0 &&
        !is_among(flag.name, {"weights", "repeat", "keep-going", "isolation", "price", "budget"});
  }
  return flags;
}

Command describe() {
  const Flags target{{.name = "gpu",
                      .value = "NAME",
                      .help =
                          "the GPU to predict for: a100-80gb, h100, mi250, ... or a size such as "
                          "48GiB (default: this machine)"}};
  return {
      .name = "fit",
      .summary = "predict peak memory and the largest batch without running on the device",
      .operands = {"MODEL...", "a Hugging Face id, a config.json, or a built-in shape", 1, kAny},
      .flags = target + predicting_flags(),
      .examples =
          "  trainmark fit llama-3-8b --gpu h100 --seq 2048,8192 --method full,lora\n"
          "  trainmark fit llama-3-70b --gpu h100 --devices 8,16 --parallel fsdp\n"
          "  trainmark fit gpt2 --memory-limit 8GiB --batch 4,8",
      .run = fit_command};
}

const Registration kFit(describe);

}  // namespace
}  // namespace trainmark
