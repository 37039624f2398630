
#include "cli/output.h"
#include "engine/stored_runs.h"

namespace trainmark {
namespace {

int remove_command(const Arguments& arguments) {
  Store store(store_path(arguments));
  remove_runs(store, arguments.operands);
  return 0;
}

const Registration kRemove([] {
  return Command{"remove",
                 "delete stored runs with their logs",
                 {"RUN...", "ids, names or \"last\"", 1, kAny},
                 output_flags(),
                 "  trainmark remove 3 4",
                 remove_command};
});

}  // namespace
}  // namespace trainmark
