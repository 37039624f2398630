#include "base/text.h"
#include "cli/output.h"
#include "cli/show_result.h"
#include "launch/slurm/slurm_launcher.h"
#include "report/views/trial_view.h"

namespace trainmark {
namespace {

/// Empty but for a stored run that has unfinished Slurm jobs.
std::string queue_states(const Arguments& arguments, const Result& result, const Style& style) {
  if (!result.suite.settings.launcher.is_remote()) return {};
  const std::optional<RunFolder> stored = find_stored_run(arguments, arguments.operands[0]);
  if (!stored) return {};
  const Table table = slurm_queue_states(*stored);
  return table.rows.empty() ? "" : "\nUnfinished Slurm jobs\n\n" + render_table(table, style);
}

int show_command(const Arguments& arguments) {
  const Style style = read_style(arguments);
  const bool for_people = style.format == Format::table || style.format == Format::md;
  Result result = load_result(arguments, arguments.operands[0]);
  if (arguments.operands.size() == 2) result.trials = {find_trial(result, arguments.operands[1])};
  if (!for_people) {
    show_result(arguments, result);
  } else if (arguments.operands.size() == 2) {
    deliver(arguments, render_trial(result.trials[0], style));
  } else {
    const std::string heading = fmt::format("Run {}, started {}\n", printable(result.run.id),
                                            format_time(result.run.created));
    deliver(arguments,
            heading + render_run_details(result, style) + queue_states(arguments, result, style));
  }
  return 0;
}

const Registration kShow([] {
  return Command{
      "show",
      "show a run's trials and environment, or all about one trial",
      {"RUN [TRIAL]",
       "RUN is an id, a name, \"last\" or a result document; TRIAL a number or a name", 1, 2},
      output_flags(),
      "  trainmark show last\n  trainmark show 7 2\n  trainmark show 7 'lora seq=256 batch=8'",
      show_command};
});

}  // namespace
}  // namespace trainmark
