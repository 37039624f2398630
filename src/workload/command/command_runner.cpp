#include "workload/command/command_runner.h"

#include <sys/stat.h>

#include <thread>

#include "base/text.h"
#include "core/command_line.h"
#include "core/metric_table.h"

namespace trainmark {
namespace {

Program program_of(const AttemptContext& context, const Trial& trial,
                   const std::string& output_dir) {
  const Suite& suite = context.suite;
  const Workload& workload = context.workload();
  Properties variables = context.placement.variables(trial);
  // Else Python holds output back, and it is lost when the attempt is killed.
  if (!variable("PYTHONUNBUFFERED")) variables.set("PYTHONUNBUFFERED", "1");
  variables.merge(workload.variables);
  const auto lookup = [&](const std::string& name) {
    return variables.has(name) ? variables.find(name) : variable(name);
  };

  Program program{.words = split_words(expand_variables(trial.command.value_or(""), lookup)),
                  .variables = {variables.begin(), variables.end()},
                  .directory = workload.command()->directory,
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

std::optional<Telemetry> CommandRunner::run(const AttemptContext& context, Attempt& attempt) {
  const CommandWorkload& command = *context.workload().command();
  Watch& watch = context.watch;
  const auto telemetry = [&](std::optional<Bytes> peak_resident) {
    return context.placement.telemetry(attempt, context.sampler.finish(peak_resident));
  };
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
    Program program = program_of(context, attempt.trial, output_dir);
    context.placement.place_command(attempt, program);
    program.out = watch.out();
    program.err = watch.err();
    watch.restart_clock();
    process.emplace(program);
  } catch (const Error& refusal) {
    attempt.fail({Outcome::failed, {NoticeCode::cannot_start, refusal.what(), refusal.hint()}});
    return telemetry(std::nullopt);
  }
  while (!process->poll() && watch.wait()) {
  }
  Ending ending{process->poll(), results_file};
  const Seconds wall = watch.elapsed();
  watch.end_processes(context.spared);

  ending.results_file_is_old = earlier && stamp_of(results_file) == earlier;
  watch.finish(ending, attempt);
  if (attempt.outcome == Outcome::ok && find_metric(attempt.metrics, "wall_seconds") == nullptr) {
    attempt.metrics.push_back(standard_metric("wall_seconds", wall.count()));
  }
  return telemetry(process->peak_resident());
}

}  // namespace trainmark
