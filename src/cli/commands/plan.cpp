#include <algorithm>

#include "analysis/plans.h"
#include "base/text.h"
#include "cli/gpu_flags.h"
#include "cli/model_flags.h"
#include "cli/output.h"
#include "cli/show_result.h"
#include "cli/slurm_flags.h"
#include "cli/trial_flags.h"
#include "engine/verification.h"
#include "frontend/model/plan_suite.h"
#include "interop/trainers/exported_settings.h"
#include "os/terminal.h"
#include "predict/device_speeds.h"

namespace trainmark {
namespace {

/// The settings are the result, so the plans go to standard error.
int hand_over(const Arguments& arguments, const std::string& tool, const Result& result) {
  show_aside(result);
  const Trials plans = fitting_plans(result);
  if (plans.empty()) throw Error("there are no settings to export, since no plan fits");
  const TrialResult& best = *plans.front();
  const Speeds speeds =
      speeds_of(target_gpu(settings_for(result.suite, best.trial)), {}).value_or(Speeds());
  const ExportedSettings settings = export_settings(
      tool, best.trial, count_of(best.attempts.at(0).settings, "steps"), speeds.node_devices);
  deliver(arguments, settings.text);
  for (const std::string& note : settings.notes) say(note);
  if (misses_deadline(result, best)) warn("these settings miss the deadline");
  return 0;
}

void check_plan_flags(const Arguments& arguments) {
  if (!arguments.has("gpu")) {
    throw InputError("plan needs --gpu", "name the GPUs to compare, as in --gpu a100-80gb,h100");
  }
  if (arguments.has("slurm") && !arguments.has("verify")) {
    throw InputError("plan runs nothing on a device, so --slurm needs --verify N");
  }
  for (const char* flag : {"format", "plots"}) {
    if (!arguments.has("export") || !arguments.has(flag)) continue;
    throw InputError(
        fmt::format("--export writes settings in place of a report, so it takes no --{}", flag),
        "`trainmark report last` gives the report afterwards");
  }
}

int plan_command(const Arguments& arguments) {
  check_plan_flags(arguments);
  const auto typed_tool = arguments.value("export");
  const std::string tool = typed_tool ? read_export_tool(*typed_tool) : "";
  const auto verify = arguments.value("verify");
  const PlanQuestion question{.tokens = arguments.value("tokens"),
                              .samples = arguments.value("samples"),
                              .prices = arguments.list("price"),
                              .max_devices = arguments.value("max-devices"),
                              .deadline = arguments.value("deadline"),
                              .least_plans = verify ? read_count("--verify", *verify) : 0,
                              .is_for_export = !tool.empty()};
  Arguments without_price = arguments;  // Here it is a list.
  without_price.flags.erase("price");
  Settings settings = read_settings(without_price);
  if (arguments.has("price") && question.prices.empty()) throw InputError("--price has no value");
  const std::vector<DeviceModel> targets = read_gpus(arguments, settings);
  static_cast<void>(read_goal(question, targets));
  Verification verification(read_run_request(arguments), settings, targets);
  if (verify) verification.check();

  settings.launcher = {};
  settings.repeat = 1;
  Execution execution = prepare_execution(arguments, settings);
  Suite suite = make_plan_suite(read_study(arguments), question, targets, settings,
                                [&](const auto& models) { return execution.describe(models); });
  for (const Trial& trial : suite.trials) {
    if (!tool.empty()) static_cast<void>(export_settings(tool, trial, 1, 1));
  }
  execution.revise(settings);
  Result result = execution.run(std::move(suite));
  int status = execution.exit_status_of(exit_status(result));
  if (verify && status == 0) status = verification.measure(result, question.least_plans);
  if (tool.empty() || arguments.has("dry-run") || status > 1) {
    show_result(arguments, result);
    return status;
  }
  return std::max(status, hand_over(arguments, tool, result));
}

Command describe_plan() {
  const std::string run = "The training run";
  const Flags own{
      {"tokens", Takes::one, "N", "how many it trains on: 500M, 2B, 2e9", run},
      {"samples", Takes::one, "N", "the same in samples, for a model without tokens", run},
      {"global-batch", Takes::one, "N", "samples a step (default: about half a million tokens)",
       run},
      {"price", Takes::each, "PRICES", "of a device-hour: 2.5, or h100=2.5,a100-80gb=1.4", run},
      {"max-devices", Takes::one, "N", "the most to use (default 64)", run},
      {"deadline", Takes::one, "TIME", "the longest that it may take: 24h, 3d", run},
      {"export", Takes::one, "TOOL",
       "write the best plan's settings for trainer, accelerate or deepspeed", "Output"},
      {"verify", Takes::one, "N", "measure the best N plans, here or with --slurm", "Running"},
      {"trial-budget", Takes::one, "TIME", "the longest that --verify measures each", "Running"}};
  Flags axes = model_flags();
  std::erase_if(axes, [](const Flag& flag) {
    return is_among(flag.name, {"accumulate", "mode", "new-tokens", "runtime", "compile", "offload",
                                "device", "weights"});
  });
  const Properties searched{
      {"batch", "the batch of each replica (default: the fastest that fits)"},
      {"devices", "the counts to compare (default: all up to --max-devices)"},
      {"parallel", "the layouts to compare (default: all that can win)"},
      {"checkpointing", "the ways to compare (default off,on)"},
      {"precision", "default bf16-mixed, or bf16 with adapters; on a CPU fp32"}};
  for (Flag& flag : axes) {
    flag.help = searched.get(flag.name, flag.help);
    if (flag.group != "Model") flag.group = "Settings";
  }
  return {
      .name = "plan",
      .summary = "predict the time and cost of a training run on each GPU",
      .operands = {"MODEL", model_operand_help(), 1, 1},
      .flags = gpu_flags("the GPUs to compare: a100-80gb,h100,mi300x, or files from calibrate") +
               own + axes +
               only(trial_flags(), {"dry-run", "name", "timeout", "memory-limit", "python",
                                    "verbose", "max-batch", "plots", "repeat"}) +
               slurm_flags() + output_flags(),
      .examples =
          "  trainmark plan llama-3-8b --seq 4k --tokens 2B --gpu a100-80gb,h100 --price "
          "a100-80gb=1.4,h100=2.5\n"
          "  trainmark plan llama-3-70b --method qlora --tokens 100M --gpu h100 --deadline 8h\n"
          "  trainmark plan llama-3-8b --tokens 2B --gpu h100 --export trainer --output args.json",
      .run = plan_command};
}

const Registration kPlan(describe_plan);

}  // namespace
}  // namespace trainmark
