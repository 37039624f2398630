#include "engine/rerun.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/show_result.h"
#include "cli/trial_flags.h"

namespace trainmark {
namespace {

int rerun_command(const Arguments& arguments) {
  Rerun rerun = recover_run(store_path(arguments), arguments.operands[0]);
  Suite& suite = rerun.suite;
  if (rerun.is_foreign || arguments.has("python")) suite.settings.python = read_python(arguments);
  if (const auto repeat = arguments.value("repeat")) {
    suite.settings.repeat = read_count("--repeat", *repeat);
  }

  Execution execution = prepare_execution(arguments, suite.settings);
  announce(rerun, arguments.has("yes") || arguments.has("dry-run"));
  return conclude(arguments, execution, execution.run(std::move(suite)));
}

const Registration kRerun([] {
  Flags flags{{"yes", Takes::nothing, "", "run a document's commands without asking"}};
  for (Flag& flag : trial_flags()) {
    for (const char* kept : {"dry-run", "name", "repeat", "python", "detach"}) {
      if (flag.name == kept) flags.push_back(flag);
    }
  }
  return Command{"rerun",
                 "repeat a run, from the store or from its result document",
                 {"RUN", "an id, a name, \"last\" or a result document", 1, 1},
                 flags + report_flags(),
                 "  trainmark rerun last\n  trainmark rerun baseline.json --name tonight",
                 rerun_command};
});

}  // namespace
}  // namespace trainmark
