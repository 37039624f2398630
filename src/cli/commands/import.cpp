#include "cli/output.h"
#include "cli/show_result.h"
#include "cli/trial_flags.h"
#include "interop/import_run.h"
#include "os/terminal.h"

namespace trainmark {
namespace {

int import_command(const Arguments& arguments) {
  const auto skip = arguments.value("skip");
  ImportedFiles files = read_imports({arguments.operands.begin(), arguments.operands.end()},
                                     skip ? read_count("--skip", *skip, 0) : kVectorLmWarmup);
  for (const std::string& line : files.left_out) warn(line);
  Run imported = combine_imports(std::move(files), arguments.argv, read_name(arguments));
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
                 "store results that other tools or machines made",
                 {"PATH...",
                  "result files of VectorLM, Graphcore's runner, optimum-benchmark or trainmark, "
                  "or folders to search for them",
                  1, kAny},
                 flags + report_flags(),
                 "  trainmark import data/benchmark --name cluster\n"
                 "  trainmark import logs/benchmark_results.json\n"
                 "  trainmark import experiments/ short_report.csv --format md",
                 import_command};
});

}  // namespace
}  // namespace trainmark
