#include "core/relocation.h"

namespace trainmark {

void relocate(Suite& suite, const std::string& from, const std::string& to) {
  const auto move = [&](std::string& path) {
    if (path == from || path.starts_with(from + "/")) path.replace(0, from.size(), to);
  };
  move(suite.settings.python);
  if (auto prologue = suite.settings.launcher.options.find("prologue")) {
    move(*prologue);
    suite.settings.launcher.options.set("prologue", *prologue);
  }
  for (Workload& workload : suite.workloads) {
    if (auto* model = std::get_if<ModelWorkload>(&workload.what)) move(model->id);
    auto* command = std::get_if<CommandWorkload>(&workload.what);
    if (command == nullptr) continue;
    move(command->directory);
    if (command->commits) move(command->commits->repository);
    if (command->observation) move(command->observation->trace);
  }
}

}  // namespace trainmark
