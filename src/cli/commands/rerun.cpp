#include "analysis/compare/circumstances.h"
#include "analysis/document/redaction.h"
#include "base/text.h"
#include "cli/execute.h"
#include "cli/output.h"
#include "cli/show_result.h"
#include "frontend/repetition.h"
#include "os/terminal.h"
#include "probe/environment.h"

namespace trainmark {
namespace {

void show_differences(const Properties& then, const std::string& python) {
  Properties now = capture_environment(std::filesystem::current_path());
  now.merge(python_versions(python));
  const std::vector<std::string> lines = environment_changes(then, now);
  say(lines.empty() ? "This environment is the same as the run's."
                    : "This environment differs from the run's:");
  for (const std::string& line : lines) say("  " + line);
}

void ask_before_running(const Suite& suite, const Arguments& arguments) {
  const std::vector<std::string> lines = code_run_by(suite);
  if (lines.empty()) return;
  say("The document runs:");
  for (const std::string& line : lines) say("  " + line);
  if (arguments.has("yes") || arguments.has("dry-run")) return;
  const auto answer = confirm("Run this here?");
  if (answer == true) return;
  throw InputError("nothing was run", answer ? "" : "if you trust these commands, add --yes");
}

int rerun_command(const Arguments& arguments) {
  const std::string& reference = arguments.operands[0];
  Result earlier = load_result(arguments, reference);
  const std::optional<RunFolder> stored = find_stored_run(arguments, reference);
  Suite suite = stored ? stored->read_plan().suite : std::move(earlier.suite);
  // A document that was imported into the store is still from elsewhere.
  const bool is_document = !stored || !earlier.run.fingerprint.empty();
  check_repeatable(suite);
  if (is_document && holds_redaction(suite)) {
    throw InputError("a secret was taken out of this document's commands, so it cannot be run",
                     "rerun it from its store, or pass the secret as a $VARIABLE next time");
  }
  if (is_document) {
    for (const std::string& change : adapt_to_this_machine(suite)) warn(change);
  }
  if (is_document || arguments.has("python")) suite.settings.python = read_python(arguments);
  if (const auto repeat = arguments.value("repeat")) {
    suite.settings.repeat = read_count("--repeat", *repeat);
  }

  Execution execution(arguments, suite.settings);
  show_differences(earlier.run.environment, suite.settings.python);
  if (is_document) ask_before_running(suite, arguments);
  return execution.conclude(execution.run(std::move(suite)));
}

const Registration kRerun([] {
  Flags flags{{"yes", Takes::nothing, "", "run a document's commands without asking"}};
  for (Flag& flag : trial_flags()) {
    for (const char* kept : {"dry-run", "name", "repeat", "python", "verbose", "detach"}) {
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
