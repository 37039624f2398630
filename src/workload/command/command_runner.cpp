#include "workload/command/command_runner.h"

#include <sys/stat.h>

#include <thread>

#include "base/text.h"
#include "core/command_line.h"
#include "workload/placement.h"

namespace trainmark {
namespace {

Program program_of(const Suite& suite, const Trial& trial, const std::string& output_dir) {
  const Workload& workload = suite.workloads.at(trial.workload);
  Properties variables = placement_variables(suite.settings, trial);
  // Else Python holds output back, and it is lost when the attempt is killed.
  if (!variable("PYTHONUNBUFFERED")) variables.set("PYTHONUNBUFFERED", "1");
  variables.merge(workload.variables);
  const auto lookup = [&](const std::string& name) {
    return variables.has(name) ? variables.find(name) : variable(name);
  };

  Program program{.words = split_words(expand_variables(trial.command.value_or(""), lookup)),
                  .variables = {variables.begin(), variables.end()},
                  .directory = workload.command->directory,
                  .data_limit = suite.settings.memory_limit};
  if (!output_dir.empty()) {
    for (std::string& word : program.words) word = replace_all(word, "{output_dir}", output_dir);
  }
  if (!program.words.empty() && (program.words[0].ends_with(".py") || program.words[0] == "-m")) {
    program.words.insert(program.words.begin(), suite.settings.python);
  }
  return program;
}

/// Changes when the file is written. It is held against itself only, never against our clock,
/// which may jump, or differ from a file server's.
using Stamp = std::tuple<ino_t, off_t, time_t, long>;

std::optional<Stamp> stamp_of(const std::string& file) {
  struct stat status {};
  if (stat(file.c_str(), &status) != 0) return std::nullopt;
  return Stamp{status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

/// Files are stamped by a clock that ticks: every few milliseconds, or on some disks every second.
void wait_for_next_tick(const Stamp& stamp) {
  std::this_thread::sleep_for(Seconds(std::get<3>(stamp) == 0 ? 1 : 0.01));
}

}  // namespace

std::optional<Bytes> run_command(const Suite& suite, Watch& watch, const std::vector<pid_t>& spared,
                                 Attempt& attempt) {
  const CommandWorkload& command = *suite.workloads.at(attempt.trial.workload).command;
  const Path output_dir = command.has_output_dir ? Path(attempt.folder) / "output" : Path();
  if (command.has_output_dir) make_folder(output_dir);

  std::string results_file = command.metrics.results_file;
  if (!results_file.empty()) {
    results_file =
        Path(command.directory) / replace_all(results_file, "{output_dir}", output_dir.string());
  }
  const std::optional<Stamp> earlier = stamp_of(results_file);
  if (earlier) wait_for_next_tick(*earlier);

  std::optional<Process> process;
  try {
    Program program = program_of(suite, attempt.trial, output_dir);
    place_command(suite.settings, attempt, program);
    program.out = watch.out();
    program.err = watch.err();
    watch.restart_clock();
    process.emplace(program);
  } catch (const Error& refusal) {
    attempt.outcome = Outcome::failed;
    attempt.cause = refusal.what();
    attempt.hint = refusal.hint();
    return std::nullopt;
  }
  while (!process->poll() && watch.wait()) {
  }
  Ending ending{process->poll(), results_file};
  const Seconds wall = watch.elapsed();
  watch.end_processes(spared);

  ending.results_file_is_old = earlier && stamp_of(results_file) == earlier;
  watch.finish(ending, attempt);
  if (attempt.outcome == Outcome::ok && find_metric(attempt.metrics, "wall_seconds") == nullptr) {
    attempt.metrics.push_back(standard_metric("wall_seconds", wall.count()));
  }
  return process->peak_resident();
}

}  // namespace trainmark
