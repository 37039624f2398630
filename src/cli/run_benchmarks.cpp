#include "cli/run_benchmarks.h"

#include "base/text.h"
#include "cli/profile_flags.h"
#include "cli/slurm_flags.h"
#include "cli/trial_flags.h"
#include "frontend/benchmarks_yml/benchmark_suite.h"
#include "frontend/benchmarks_yml/setup.h"
#include "frontend/model/shared_describe.h"
#include "interop/graphcore/graphcore_folder.h"
#include "interop/log_folder.h"
#include "os/clock.h"
#include "os/terminal.h"

namespace trainmark {

Flags benchmark_flags() {
  const std::string group = "benchmarks.yml";
  return {
      {"spec", Takes::many, "FILE...", "the same as FILE", group},
      {"benchmark", Takes::many, "NAME...", "only these, in this order, and what they need", group},
      {"include-convergence", Takes::nothing, "", "also those with _conv in their name", group},
      {"allow-wandb", Takes::nothing, "", "leave wandb flags in the commands", group},
      until_loss_flag(group),
      trace_flag(group),
      {"compile-only", Takes::nothing, "", "pass this on to the commands, and read no metric",
       group},
      {"setup", Takes::nothing, "",
       "first install the requirements and apt packages, and run pre_run_commands", group},
      {"csv-metrics", Takes::many, "NAME...", "further columns for benchmark_results.csv", group},
      {"additional-metrics", Takes::nothing, "",
       "add duration, loss, result, command, env and commit to it", group},
      {"logging", Takes::one, "LEVEL", "accepted, and without effect; see --verbose", group},
  };
}

int run_benchmarks(const Arguments& arguments, const std::vector<Path>& files) {
  const bool dry_run = arguments.has("dry-run");
  const GraphcoreColumns columns{arguments.has("additional-metrics"),
                                 arguments.list("csv-metrics")};
  auto folder = arguments.value("log-dir");
  if (!folder && (columns.additional_metrics || !columns.csv_metrics.empty())) {
    // That tool always writes a folder, so commands written for it may not name one.
    folder = "log_" + replace_all(format_time(unix_now()), ":", "-");
  }
  const std::vector<BenchmarkEntry> entries = select_entries(
      read_entries(files), arguments.list("benchmark"), arguments.has("include-convergence"));
  const CommandEdits edits{arguments.has("allow-wandb"), arguments.has("compile-only"),
                           set_in_slurm_jobs(arguments), read_observation(arguments)};
  Execution execution = prepare_execution(arguments, read_settings(arguments));

  // All is checked before anything is installed, or Python is asked about a model.
  BenchmarkSuite made = make_benchmark_suite(entries, edits, execution.settings(), nullptr);
  report_problems(made, dry_run);
  if (folder && !dry_run) prepare_log_folder("--log-dir", *folder);
  if (arguments.has("setup")) {
    set_up(entries, made.suite, execution.settings().python, dry_run);
  } else {
    mention_setup(entries);
  }
  if (const std::vector<ModelStudy> studies = studies_of(entries); !studies.empty()) {
    const auto describe = [&](const auto& models) { return execution.describe(models); };
    made = make_benchmark_suite(entries, edits, execution.settings(),
                                describe_together(studies, describe));
  }

  const Result result = execution.run(std::move(made.suite));
  const int status = conclude(arguments, execution, result);
  if (folder && !dry_run) {
    write_graphcore_folder(result, columns, *folder);
    say("results and logs are in " + *folder);
  }
  return status;
}

}  // namespace trainmark
