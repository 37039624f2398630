#include "cli/execute.h"
#include "cli/output.h"
#include "cli/show_result.h"
#include "cli/slurm_flags.h"

namespace trainmark {
namespace {

int resume_command(const Arguments& arguments) {
  const RunFolder folder = Store(store_path(arguments)).find(arguments.operands[0]);
  const RunPlan plan = folder.read_plan();
  if (!plan.info.fingerprint.empty()) {
    throw InputError("run " + folder.id() + " was imported, so there is nothing to go on with");
  }
  Execution execution(arguments, plan.suite.settings);
  return execution.conclude(execution.resume(folder, arguments.has("retry-failed")));
}

const Registration kResume([] {
  const Flags own{
      {"retry-failed", Takes::nothing, "", "also run again what failed, timed out or was skipped"},
      {"verbose", Takes::nothing, "", "show the trials' output as it comes"}};
  return Command{"resume",
                 "go on with a run that was interrupted",
                 {"RUN", "an id, a name or \"last\"", 1, 1},
                 own + slurm_resume_flags() + report_flags(),
                 "  trainmark resume last\n  trainmark resume nightly --retry-failed",
                 resume_command};
});

}  // namespace
}  // namespace trainmark
