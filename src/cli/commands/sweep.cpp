#include "base/text.h"
#include "cli/metric_flags.h"
#include "cli/profile_flags.h"
#include "cli/slurm_flags.h"
#include "cli/trial_flags.h"
#include "frontend/sweep/sweep_suite.h"
#include "interop/log_folder.h"
#include "interop/trainer_benchmark/sweep_folder.h"
#include "os/terminal.h"

namespace trainmark {
namespace {

Flags sweep_flags() {
  const std::string group = "Sweep";
  Flags flags =
      Flags{
          {"base-cmd", Takes::one, "CMD",
           "the command; one that starts with a .py file or -m runs under Python", group},
          {"variations", Takes::many, "'A|B'...",
           "words to add to it: one argument for each dimension, all combined", group},
          {"base-variation", Takes::one, "WORDS", "what Diff % is against (default: the lowest)",
           group},
          {"batch", Takes::each, "auto|N,N", "fills {batch} in the command; auto searches", group},
          {"table-format", Takes::one, "github|console", "the same as --format md or table", group},
          {"output-dir", Takes::one, "DIR", "also write the report and the logs there", group},
          {"target-metric-key", Takes::one, "KEY",
           "the key to compare, of the Trainer's all_results.json or of --results-file", "Metrics"},
          {"report-metric-keys", Takes::many, "KEY...", "further keys for the table", "Metrics"},
          {"results-file", Takes::one, "FILE",
           "the JSON, JSON lines or CSV file that the command writes into {output_dir}", "Metrics"},
      } +
      metric_flags() + learning_flags() + optional_profile_flags() + trial_flags();
  for (Flag& flag : flags) {
    if (flag.name == "repeat") flag.aliases.emplace_back("--repeat-times");
  }
  return flags;
}

Sweep read_sweep(const Arguments& arguments) {
  const auto command = arguments.value("base-cmd");
  if (!command) {
    throw InputError("sweep needs --base-cmd", "`trainmark sweep --help` has examples");
  }
  std::string keys = join(arguments.list("report-metric-keys"), " ");
  for (const char* space : {"\n", "\r", "\t"}) keys = replace_all(keys, space, " ");
  return {.base_cmd = *command,
          .variations = arguments.values("variations"),
          .base_variation = arguments.value("base-variation"),
          .target_metric_key = std::string(trim(arguments.value("target-metric-key").value_or(""))),
          .report_metric_keys = split_list(keys, ' '),
          .results_file = arguments.value("results-file").value_or(""),
          .batch = arguments.list("batch"),
          .metrics = read_metric_plan(arguments),
          .directory = std::filesystem::current_path(),
          .observation = observation_if_asked(arguments, "--base-cmd"),
          .loss_tolerance = read_loss_tolerance(arguments)};
}

int sweep_command(const Arguments& typed) {
  Arguments arguments = typed;
  if (const auto table = typed.value("table-format")) {
    const bool github = choose("--table-format", *table, {"github", "console"}) == "github";
    arguments.flags.try_emplace("format", std::vector<std::string>{github ? "md" : "table"});
  }
  std::vector<std::string> warnings;
  Sweep sweep = read_sweep(arguments);
  sweep.set_later = set_in_slurm_jobs(arguments);
  Suite suite = make_sweep_suite(sweep, warnings);
  Execution execution = prepare_execution(arguments, read_settings(arguments));
  const auto folder = arguments.has("dry-run") ? std::nullopt : arguments.value("output-dir");
  if (folder) prepare_log_folder("--output_dir", *folder);
  for (const std::string& warning : warnings) warn(warning);

  const Result result = execution.run(std::move(suite));
  const int status = conclude(arguments, execution, result);
  if (folder) write_sweep_folder(result, *folder);
  return status;
}

const Registration kSweep([] {
  return Command{
      "sweep",
      "compare variations of any training command",
      {},
      sweep_flags(),
      "  trainmark sweep --base-cmd 'train.py --max_steps 50' --variations '|--fp16|--bf16' "
      "'--tf32 0|--tf32 1' --target-metric-key train_samples_per_second --repeat 3\n"
      "  trainmark sweep --base-cmd 'torchrun --nproc-per-node 8 train.py --batch {batch}' "
      "--batch auto --preset auto\n"
      "  trainmark sweep --base-cmd './train' --variations '|-O' --metric 'speed=([\\d.]+) img/s'",
      sweep_command};
});

}  // namespace
}  // namespace trainmark
