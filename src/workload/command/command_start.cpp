#include "workload/command/command_start.h"

#include "base/text.h"
#include "core/command_line.h"
#include "workload/checkouts.h"

namespace trainmark {
namespace {

Program program_of(const AttemptContext& context, const Trial& trial, const std::string& output_dir,
                   const Properties& ours) {
  const Suite& suite = context.suite;
  const Workload& workload = context.workload();
  Properties variables = context.placement.variables(trial);
  // Else Python holds output back, and it is lost when the attempt is killed.
  if (!variable("PYTHONUNBUFFERED")) variables.set("PYTHONUNBUFFERED", "1");
  variables.merge(workload.variables);
  variables.merge(variables_of_commit(*workload.command(), context.job, trial));
  variables.merge(ours);
  const auto lookup = [&](const std::string& name) {
    return variables.has(name) ? variables.find(name) : variable(name);
  };

  Program program{
      .words = words_to_run(trial.command.value_or(""), lookup, suite.settings.python, output_dir),
      .variables = {variables.begin(), variables.end()},
      .directory = directory_of(*workload.command(), context.job, trial),
      .data_limit = suite.settings.memory_limit};
  if (suite.traits().predicts) program.data_limit.reset();  // The limit is the emulated GPU's.
  return program;
}

}  // namespace

std::string output_dir_of(const AttemptContext& context, const Attempt& attempt) {
  return context.workload().command()->has_output_dir ? Path(attempt.folder) / "output" : Path();
}

std::unique_ptr<Process> start_command(const AttemptContext& context, Attempt& attempt,
                                       const Properties& variables) {
  const std::string output_dir = output_dir_of(context, attempt);
  if (!output_dir.empty()) make_folder(output_dir);
  try {
    Program program = program_of(context, attempt.trial, output_dir, variables);
    context.placement.place_command(attempt, program);
    program.out = context.watch.out();
    program.err = context.watch.err();
    context.watch.restart_clock();
    return std::make_unique<Process>(program);
  } catch (const Error& refusal) {
    attempt.fail({Outcome::failed, {NoticeCode::cannot_start, refusal.what(), refusal.hint()}});
    return nullptr;
  }
}

}  // namespace trainmark
