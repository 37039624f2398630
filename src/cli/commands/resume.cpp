#include "cli/output.h"
#include "cli/show_result.h"
#include "cli/slurm_flags.h"
#include "cli/trial_flags.h"
#include "engine/stored_runs.h"

namespace trainmark {
namespace {

int resume_command(const Arguments& arguments) {
  const RunFolder folder = Store(store_path(arguments)).find(arguments.operands[0]);
  Execution execution = prepare_execution(arguments, settings_to_resume(folder));
  return conclude(arguments, execution, execution.resume(folder, arguments.has("retry-failed")));
}

const Registration kResume([] {
  const Flags own{
      {"retry-failed", Takes::nothing, "", "also run again what failed, timed out or was skipped"}};
  return Command{"resume",
                 "go on with a run that was interrupted",
                 {"RUN", "an id, a name or \"last\"", 1, 1},
                 own + slurm_resume_flags() + report_flags(),
                 "  trainmark resume last\n  trainmark resume nightly --retry-failed",
                 resume_command};
});

}  // namespace
}  // namespace trainmark
