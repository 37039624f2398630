#include <map>

#include "cli/output.h"
#include "launch/slurm/slurm_launcher.h"
#include "os/terminal.h"
#include "store/store.h"

namespace trainmark {
namespace {

int remove_command(const Arguments& arguments) {
  Store store(store_path(arguments));
  // All are found, and seen to be idle, before any goes.
  std::map<std::string, RunFolder> folders;
  for (const std::string& reference : arguments.operands) {
    const RunFolder folder = store.find(reference);
    static_cast<void>(folder.own());
    if (has_slurm_jobs(folder)) {
      throw InputError("run " + folder.id() + " still has Slurm jobs", "cancel it first");
    }
    folders.emplace(folder.id(), folder);
  }
  for (const auto& [id, folder] : folders) {
    store.remove(folder);
    say("removed run " + id);
  }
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
