#include "cli/commit_flags.h"

#include "base/text.h"
#include "cli/metric_flags.h"
#include "cli/output.h"
#include "cli/profile_flags.h"
#include "cli/slurm_flags.h"
#include "cli/trial_flags.h"
#include "os/terminal.h"
#include "report/views/blame_view.h"
#include "report/views/comparison_view.h"

namespace trainmark {
namespace {

Style style_of_blame(const Arguments& arguments) {
  return read_style(arguments, {Format::table, Format::md, Format::json, Format::html});
}

}  // namespace

Flags commit_flags() {
  const std::string group = "Commits";
  Flags flags =
      Flags{
          {"cmd", Takes::one, "CMD", "the command, which runs in a checkout of each commit", group},
          {"build", Takes::one, "CMD", "runs once in each checkout, before the command", group},
          {"install", Takes::one, "CMD",
           "runs whenever it is another commit's turn, for what all commits share", group},
      } +
      metric_flags() + learning_flags() + optional_profile_flags() + trial_flags();
  std::erase_if(flags, [](const Flag& flag) {
    return is_among(flag.name, {"trace", "max-batch", "price", "rows", "columns", "plots"});
  });
  for (Flag& flag : flags) {
    if (flag.name == "repeat") flag.help = "at least so many rounds for each verdict";
    if (flag.name == "budget")
      flag = {flag.name, flag.takes, flag.value, "start no round after this time", "Running"};
  }
  return flags;
}

int measure_commits(const Arguments& arguments, const std::string& older, const std::string& newer,
                    MakeCommitSuite make) {
  const auto command = arguments.value("cmd");
  if (!command)
    throw InputError("there is no command to measure", "add --cmd 'train.py --max_steps 50'");
  CommitStudy study{.command = Sweep{.base_cmd = *command,
                                     .metrics = read_metric_plan(arguments),
                                     .directory = std::filesystem::current_path(),
                                     .set_later = set_in_slurm_jobs(arguments),
                                     .observation = observation_if_asked(arguments, "--cmd"),
                                     .loss_tolerance = read_loss_tolerance(arguments)},
                    .commits = Commits{.build = arguments.value("build").value_or(""),
                                       .install = arguments.value("install").value_or(""),
                                       .strict = arguments.has("strict")},
                    .older = older,
                    .newer = newer};
  if (const auto threshold = arguments.value("threshold")) {
    study.commits.threshold = read_share("--threshold", *threshold);
  }
  std::vector<std::string> warnings;
  Suite suite = make(study, warnings);
  if (suite.traits().seeks_culprits) static_cast<void>(style_of_blame(arguments));
  Execution execution = prepare_execution(arguments, read_settings(arguments));
  for (const std::string& warning : warnings) warn(warning);
  return conclude(arguments, execution, execution.run(std::move(suite)));
}

bool show_commits(const Arguments& arguments, const Result& result) {
  if (result.suite.traits().seeks_culprits) {
    deliver_report(arguments, style_of_blame(arguments),
                   [&](const Style& style) { return render_blame(result, style); });
    return blame_of(result).has_answer;
  }
  const Comparison comparison = compare_commits(result);
  for (const std::string& warning : comparison.warnings) warn(warning);
  const std::vector<Trial>& commits = result.suite.trials;
  deliver_report(arguments, read_style(arguments), [&](const Style& style) {
    return render_comparison(comparison, {commits.front().name, commits.back().name}, style);
  });
  return !fails(comparison) && result.trials.back().outcome == Outcome::ok;
}

}  // namespace trainmark
