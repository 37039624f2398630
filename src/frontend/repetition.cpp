#include "frontend/repetition.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"

namespace trainmark {

void check_repeatable(const Suite& suite) {
  if (!suite.traits().is_runnable) {
    throw InputError("these results were read from files, so there is nothing to run again");
  }
  size_t place = 0;
  const auto is_whole = [&](const Trial& trial) {
    if (trial.workload >= suite.workloads.size() || trial.origin != place++) return false;
    const Workload& workload = suite.workloads[trial.workload];
    if (trial.verdict != Outcome::planned) return true;
    return trial.command ? workload.command() != nullptr : workload.model() != nullptr;
  };
  if (suite.trials.empty() || !std::all_of(suite.trials.begin(), suite.trials.end(), is_whole)) {
    throw InputError("the document does not say how its trials were run",
                     "use one that trainmark wrote with --format json");
  }
}

std::vector<std::string> adapt_to_this_machine(Suite& suite) {
  std::vector<std::string> changes;
  if (suite.settings.launcher.is_remote()) {
    changes.emplace_back("the run was made on a cluster, and is repeated on this machine");
    suite.settings.launcher = {};
  }
  for (Workload& workload : suite.workloads) {
    std::error_code ignored;
    auto* command = std::get_if<CommandWorkload>(&workload.what);
    // The file that it names belongs to whoever made the run.
    if (command != nullptr && command->observation) command->observation->trace.clear();
    if (command == nullptr || std::filesystem::is_directory(command->directory, ignored)) continue;
    add_once(changes,
             command->directory + " is not here, so its commands run in the current folder");
    command->directory = std::filesystem::current_path();
  }
  return changes;
}

std::vector<std::string> code_run_by(const Suite& suite) {
  std::vector<std::string> lines;
  for (const Workload& workload : suite.workloads) {
    // A variable such as LD_PRELOAD or PYTHONPATH chooses code as surely as a command does.
    for (const auto& [name, value] : workload.variables) {
      lines.push_back(fmt::format("with {}={}", name, shell_quote(value)));
    }
    if (const CommandWorkload* command = workload.command(); command && command->commits) {
      const Commits& commits = *command->commits;
      lines.push_back("the code of the commits in " + commits.repository);
      for (const std::string& line : {commits.build, commits.install}) {
        if (!line.empty()) lines.push_back(line);
      }
    }
    const ModelWorkload* model = workload.model();
    if (model && (model->trust_remote_code || contains(model->id, ".py:"))) {
      lines.push_back("the code of the model " + model->id);
    }
  }
  for (const Trial& trial : suite.trials) {
    const CommandWorkload* command = suite.workloads[trial.workload].command();
    if (command && trial.command) {
      lines.push_back(fmt::format("{}  (in {})", *trial.command, command->directory));
    }
    // An attention kernel named as OWNER/REPOSITORY is fetched from the hub and run.
    if (const std::string kernel = trial.parameters.get("attention"); contains(kernel, "/")) {
      lines.push_back("the attention kernel " + kernel);
    }
  }
  return lines;
}

}  // namespace trainmark
