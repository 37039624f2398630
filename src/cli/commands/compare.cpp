#include "analysis/compare/comparison.h"
#include "cli/output.h"
#include "cli/show_result.h"
#include "engine/stored_runs.h"
#include "os/terminal.h"
#include "report/views/comparison_view.h"

namespace trainmark {
namespace {

int compare_command(const Arguments& arguments) {
  const Style style = read_style(arguments);
  ComparisonRules rules{.strict = arguments.has("strict"), .metrics = arguments.list("metric")};
  if (const auto threshold = arguments.value("threshold")) {
    rules.threshold = read_fraction("--threshold", *threshold);
  }
  const Result base = load_result(store_path(arguments), arguments.operands[0]);
  const Result next = load_result(store_path(arguments), arguments.operands[1]);
  const Comparison comparison = compare(base, next, std::move(rules));
  for (const std::string& warning : comparison.warnings) warn(warning);
  deliver(arguments,
          render_comparison(comparison, {arguments.operands[0], arguments.operands[1]}, style));
  return fails(comparison) ? 1 : 0;
}

const Registration kCompare([] {
  return Command{
      "compare",
      "find regressions between two runs",
      {"RUN", "BASE and NEW: each an id, a name, \"last\" or a result document", 2, 2},
      Flags{{"threshold", Takes::one, "PERCENT", "the least change that counts (default 5%)"},
            {"strict", Takes::nothing, "", "fail on an inconclusive change too"},
            {"metric", Takes::each, "NAMES", "compare these, in place of speed and memory"}} +
          output_flags(),
      "  trainmark compare 3 last\n"
      "  trainmark compare baseline.json last --threshold 3% --strict --format md",
      compare_command};
});

}  // namespace
}  // namespace trainmark
