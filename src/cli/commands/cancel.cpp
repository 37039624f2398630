#include "base/text.h"
#include "cli/output.h"
#include "launch/local/local_launcher.h"
#include "launch/slurm/slurm_launcher.h"
#include "os/terminal.h"
#include "store/store.h"

namespace trainmark {
namespace {

int cancel_command(const Arguments& arguments) {
  const RunFolder folder = Store(store_path(arguments)).find(arguments.operands[0]);
  if (!folder.read_plan().suite.settings.launcher.is_remote()) {
    say(cancel_local_run(folder)
            ? fmt::format("told run {} to stop; `resume` goes on with it", folder.id())
            : fmt::format("run {} is not running", folder.id()));
  } else {
    say(fmt::format("cancelled {} of run {}; what is finished is stored, and `resume` goes on",
                    plural(cancel_slurm_jobs(folder), "Slurm job"), folder.id()));
  }
  return 0;
}

const Registration kCancel([] {
  return Command{"cancel",
                 "stop a run, and cancel its Slurm jobs",
                 {"RUN", "an id, a name or \"last\"", 1, 1},
                 output_flags(),
                 "  trainmark cancel last",
                 cancel_command};
});

}  // namespace
}  // namespace trainmark
