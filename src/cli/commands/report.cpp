#include "analysis/merge.h"
#include "cli/output.h"
#include "cli/show_result.h"
#include "engine/stored_runs.h"

namespace trainmark {
namespace {

int report_command(const Arguments& arguments) {
  std::vector<Result> results;
  results.reserve(arguments.operands.size());
  for (const std::string& reference : arguments.operands) {
    results.push_back(load_result(store_path(arguments), reference));
  }
  show_result(arguments, results.size() == 1 ? std::move(results[0]) : merge(std::move(results)));
  return 0;
}

const Registration kReport([] {
  return Command{"report",
                 "report on stored runs; several are merged into one",
                 {"RUN...", "ids, names, \"last\" or result documents", 1, kAny},
                 report_flags(),
                 "  trainmark report last --format md\n"
                 "  trainmark report a100.json h100.json --rows method,hardware --columns seq\n"
                 "  trainmark report 7 --output report.html",
                 report_command};
});

}  // namespace
}  // namespace trainmark
