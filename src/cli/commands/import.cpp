#include "analysis/document/document.h"
#include "analysis/document/redaction.h"
#include "analysis/merge.h"
#include "base/text.h"
#include "cli/execute.h"
#include "cli/output.h"
#include "cli/show_result.h"
#include "interop/import_files.h"
#include "os/clock.h"
#include "os/terminal.h"
#include "store/store.h"

namespace trainmark {
namespace {

/// A lone document keeps its own command and date, so that it can still be repeated.
Run combine(ImportedFiles files, const Arguments& arguments) {
  std::vector<Result> results;
  if (!files.run.suite.trials.empty()) results.push_back(summarise(std::move(files.run)));
  for (const DocumentText& document : files.documents) {
    results.push_back(read_document(document.text, document.file));
  }
  const bool is_lone_document = results.size() == 1 && files.documents.size() == 1;
  Run run = run_of(merge(std::move(results)));
  if (!is_lone_document) {
    run.info.argv = redacted(arguments.argv);
    run.info.directory = std::filesystem::current_path();
  }
  if (run.info.created == 0) run.info.created = unix_now();
  run.info.name = read_name(arguments);
  run.info.fingerprint = files.fingerprint;
  return run;
}

RunFolder store_once(Store& store, Run& run) {
  for (const RunSummary& stored : store.list()) {
    if (stored.info.fingerprint != run.info.fingerprint) continue;
    say(fmt::format("Run {} holds these results already; nothing was added.", stored.info.id));
    if (run.info.name && run.info.name != stored.info.name) {
      warn("--name was not applied; remove that run first to import it under this name");
    }
    return store.find(stored.info.id);
  }
  RunFolder folder = store.add(run);
  say(fmt::format("Imported {} as run {}.", plural(run.suite.trials.size(), "trial"), run.info.id));
  return folder;
}

int import_command(const Arguments& arguments) {
  const auto skip = arguments.value("skip");
  ImportedFiles files = read_imports({arguments.operands.begin(), arguments.operands.end()},
                                     skip ? read_count("--skip", *skip, 0) : kVectorLmWarmup);
  for (const std::string& line : files.left_out) warn(line);
  Run imported = combine(std::move(files), arguments);
  check_report_flags(arguments, imported.suite);
  Store store(store_path(arguments));
  show_result(arguments, summarise(store_once(store, imported).read()));
  return 0;
}

const Registration kImport([] {
  const Flags flags{
      {"skip", Takes::one, "N", "leave out so many first steps of a VectorLM log (default 80)"},
      {"name", Takes::one, "NAME", "a name for the run"}};
  return Command{"import",
                 "store results of VectorLM, Graphcore's runner, optimum-benchmark or trainmark",
                 {"PATH...", "result files, or folders to search for them", 1, kAny},
                 flags + report_flags(),
                 "  trainmark import data/benchmark --name cluster\n"
                 "  trainmark import logs/benchmark_results.json\n"
                 "  trainmark import experiments/ short_report.csv --format md",
                 import_command};
});

}  // namespace
}  // namespace trainmark
