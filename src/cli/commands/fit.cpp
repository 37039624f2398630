#include <algorithm>

#include "base/text.h"
#include "cli/gpu_flags.h"
#include "cli/idle_flags.h"
#include "cli/model_flags.h"
#include "cli/trial_flags.h"
#include "frontend/sweep/sweep_suite.h"
#include "os/terminal.h"
#include "workload/torch/emulated_gpu.h"

namespace trainmark {
namespace {

constexpr Seconds kUsualReadAhead{20};

int fit_script(const Arguments& arguments) {
  if (!arguments.operands.empty()) {
    throw InputError("fit has both a model and --cmd", "put the whole command in quotes");
  }
  std::map<std::string, std::vector<std::string>> axes;
  for (const Flag& flag : model_flags()) {
    if (!arguments.has(flag.name) || flag.name == "batch") continue;
    if (!is_among(flag.name, {"devices", "allocator"})) {
      throw InputError(
          fmt::format("--{} is for a model; with --cmd the script decides that", flag.name),
          "give the script's own flag inside --cmd");
    }
    axes[flag.name] = arguments.list(flag.name);
  }
  Observation observation{.read_ahead = kUsualReadAhead};
  if (const auto time = arguments.value("read-ahead")) {
    observation.read_ahead =
        lowercase(*time) == "off" ? Seconds() : read_duration("--read-ahead", *time);
  }
  Settings settings = read_settings(arguments);
  const std::vector<DeviceModel> targets = read_gpus(arguments, settings);
  std::vector<std::string> warnings;
  Suite suite = make_script_fit_suite({.base_cmd = arguments.value("cmd").value_or(""),
                                       .batch = arguments.list("batch"),
                                       .directory = std::filesystem::current_path(),
                                       .observation = observation},
                                      axes, warnings);
  repeat_for_targets(suite, targets);
  suite.settings = settings;
  for (const Trial& trial : suite.trials) {
    static_cast<void>(card_to_emulate(settings_for(suite, trial)));
  }
  Execution execution = prepare_execution(arguments, std::move(settings));
  for (const std::string& warning : warnings) warn(warning);
  return conclude(arguments, execution, execution.run(std::move(suite)));
}

int fit_command(const Arguments& arguments) {
  if (arguments.has("cmd")) return fit_script(arguments);
  if (arguments.operands.empty()) {
    throw InputError("fit needs MODEL... or --cmd", "see `trainmark fit --help`");
  }
  for (const char* flag : {"steps", "read-ahead"}) {
    if (arguments.has(flag)) throw InputError(fmt::format("--{} is for fit with --cmd", flag));
  }
  const ModelStudy study = read_study(arguments);
  Settings settings = read_settings(arguments);
  const std::vector<DeviceModel> targets = read_gpus(arguments, settings);
  Execution execution = prepare_execution(arguments, std::move(settings));
  Suite suite{.kind = SuiteKind::fit};
  add_models_for(suite, study, targets,
                 [&](const auto& models) { return execution.describe(models); });
  return conclude(arguments, execution, execution.run(std::move(suite)));
}

/// `fit` measures nothing and submits nothing. It takes those flags all the same, so that a command
/// line of `model` can be tried with it.
Flags predicting_flags() {
  Flags flags = model_flags() + trial_flags();
  const std::vector<std::string> idle = flags_idle_in_fit();
  for (Flag& flag : flags) flag.is_listed = std::ranges::count(idle, flag.name) == 0;
  return flags;
}

Command describe() {
  const Flags target = gpu_flags(
      "the GPUs to predict for: a100-80gb, h100, mi250, ..., a file from calibrate, or a size such "
      "as 48GiB (default: this machine)");
  const std::string group = "Your own script";
  const Flags script{
      {"cmd", Takes::one, "CMD",
       "run it on an emulated GPU, in place of a model; {batch} is filled", group},
      {"steps", Takes::one, "N",
       "run N steps, as to pass an evaluation (default: until memory settles)", group},
      {"read-ahead", Takes::one, "20s|off",
       "how long to look through the data for the largest batch", group}};
  return {.name = "fit",
          .summary = "predict peak memory and the largest batch, without the GPU",
          .operands = {"MODEL...", model_operand_help(), 0, kAny},
          .flags = target + script + predicting_flags(),
          .examples =
              "  trainmark fit llama-3-8b --gpu h100 --seq 2048,8192 --method full,lora\n"
              "  trainmark fit llama-3-70b --gpu h100 --devices 8,16 --parallel fsdp\n"
              "  trainmark fit --cmd 'train.py --batch {batch}' --gpu h100\n"
              "  trainmark fit gpt2 --memory-limit 8GiB --batch 4,8",
          .run = fit_command};
}

const Registration kFit(describe);

}  // namespace
}  // namespace trainmark
