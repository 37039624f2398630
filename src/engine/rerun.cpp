#include "engine/rerun.h"

#include "analysis/document/redaction.h"
#include "base/text.h"
#include "core/relocation.h"
#include "engine/provenance.h"
#include "engine/stored_runs.h"
#include "frontend/repetition.h"
#include "os/terminal.h"

namespace trainmark {
namespace {

void show_differences(const Properties& then, const Suite& suite) {
  const Path here = std::filesystem::current_path();
  const CommandWorkload* command = suite.workloads.at(0).command();
  const bool is_elsewhere =
      command != nullptr &&
      Path(command->directory).lexically_relative(here).string().starts_with("..");
  const std::vector<std::string> lines =
      machine_changes(then, suite, is_elsewhere ? Path(command->directory) : here);
  if (is_elsewhere) say(fmt::format("Its commands run in {}, as they did.", command->directory));
  const std::vector<std::string> variables = variable_changes(then, suite);
  say(lines.empty() && variables.empty() ? "This environment is the same as the run's."
                                         : "This environment differs from the run's:");
  for (const std::string& line : lines) say("  " + line);
  for (const std::string& line : variables) warn(line);
}

void ask_before_running(const Suite& suite, bool is_trusted) {
  const std::vector<std::string> lines = code_run_by(suite);
  if (lines.empty()) return;
  say("The document runs:");
  for (const std::string& line : lines) say("  " + line);
  if (is_trusted) return;
  const auto answer = confirm("Run this here?");
  if (answer == true) return;
  throw InputError("nothing was run", answer ? "" : "if you trust these commands, add --yes");
}

}  // namespace

Rerun recover_run(const Path& store, const std::string& reference) {
  Result earlier = load_result(store, reference);
  const std::optional<RunFolder> stored = find_stored_run(store, reference);
  std::optional<RunPlan> plan;
  if (stored) plan = stored->read_plan();
  // A document that was imported into the store is still from elsewhere.
  Rerun rerun{plan ? plan->suite : std::move(earlier.suite), earlier.run.environment,
              !stored || !earlier.run.fingerprint.empty()};
  check_repeatable(rerun.suite);
  if (plan && !rerun.is_foreign) {
    if (const auto moved = find_moved_folder(*plan, store)) {
      relocate(rerun.suite, earlier.run.directory, *moved);
    }
    return rerun;
  }
  if (holds_redaction(rerun.suite)) {
    throw InputError("a secret was taken out of this document's commands, so it cannot be run",
                     "rerun it from its store, or pass the secret as a $VARIABLE next time");
  }
  for (const std::string& change : adapt_to_this_machine(rerun.suite)) warn(change);
  return rerun;
}

void announce(const Rerun& rerun, bool is_trusted) {
  show_differences(rerun.environment, rerun.suite);
  if (rerun.is_foreign) ask_before_running(rerun.suite, is_trusted);
}

}  // namespace trainmark
