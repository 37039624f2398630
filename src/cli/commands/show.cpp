#include "base/text.h"
#include "cli/output.h"
#include "cli/show_result.h"
#include "engine/stored_runs.h"
#include "report/views/trial_view.h"

namespace trainmark {
namespace {

int show_command(const Arguments& arguments) {
  const Style style = read_style(arguments);
  const bool for_people = style.format == Format::table || style.format == Format::md;
  Result result = load_result(store_path(arguments), arguments.operands[0]);
  if (arguments.operands.size() == 2) result.trials = {find_trial(result, arguments.operands[1])};
  if (!for_people) {
    show_result(arguments, result);
  } else if (arguments.operands.size() == 2) {
    deliver(arguments, render_trial(result.trials[0], style));
  } else {
    const Table queue = queue_states(store_path(arguments), arguments.operands[0], result);
    deliver(arguments, render_run_details(result, queue, style));
  }
  return 0;
}

const Registration kShow([] {
  return Command{
      "show",
      "show a run's trials and environment, or all about one trial",
      {"RUN [TRIAL]",
       "RUN is an id, a name, \"last\" or a result document; TRIAL a number or a name", 1, 2},
      Flags{{"verbose", Takes::nothing, "", "list the time of every step of a trial", "Output"}} +
          output_flags(),
      "  trainmark show last\n  trainmark show 7 2\n  trainmark show 7 'lora seq=256 batch=8'",
      show_command};
});

}  // namespace
}  // namespace trainmark
