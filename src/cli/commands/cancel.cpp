#include "cli/output.h"
#include "launch/launchers.h"
#include "os/terminal.h"
#include "store/store.h"

namespace trainmark {
namespace {

int cancel_command(const Arguments& arguments) {
  say(cancel_run(Store(store_path(arguments)).find(arguments.operands[0])));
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
