#include "analysis/compare/comparison.h"
#include "base/text.h"
#include "cli/commit_flags.h"
#include "cli/output.h"
#include "cli/show_result.h"
#include "cli/trial_flags.h"
#include "engine/stored_runs.h"
#include "os/terminal.h"
#include "report/views/comparison_view.h"

namespace trainmark {
namespace {

constexpr const char* kSides =
    "BASE and NEW are each an id, a name, \"last\" or a result document. In their place, --refs "
    "and --cmd measure two git refs";

Flags flags_of_runs() {
  return Flags{{"threshold", Takes::one, "PERCENT",
                "the least change that counts (default 5%; with --refs, 2.5% for speed)"},
               {"strict", Takes::nothing, "", "fail on an inconclusive change too"},
               {"metric", Takes::each, "NAMES",
                "compare these, in place of speed and memory; with --refs, NAME=REGEX as in sweep"},
               verbose_flag()} +
         output_flags();
}

Flags flags_of_refs() {
  Flags flags =
      Flags{{"refs", Takes::one, "BASE,NEW", "measure these two git refs in turns", "Commits"}} +
      commit_flags();
  const Flags common = flags_of_runs();
  std::erase_if(flags, [&](const Flag& flag) {
    return std::ranges::count(common, flag.name, &Flag::name) > 0;
  });
  return flags;
}

int compare_refs(const Arguments& arguments) {
  const std::vector<std::string> refs = arguments.list("refs");
  if (refs.size() != 2 || !arguments.operands.empty()) {
    throw InputError(refs.size() != 2
                         ? fmt::format("--refs needs two git refs, and has {}", refs.size())
                         : "compare takes either two runs or --refs",
                     "write: trainmark compare --refs main,HEAD --cmd 'train.py' --profile");
  }
  return measure_commits(arguments, refs[0], refs[1], make_refs_suite);
}

int compare_command(const Arguments& arguments) {
  if (arguments.has("refs")) return compare_refs(arguments);
  for (const Flag& flag : flags_of_refs()) {
    if (!arguments.has(flag.name)) continue;
    throw InputError(fmt::format("--{} is for compare with --refs", flag.name),
                     "two stored runs are compared as they are");
  }
  if (arguments.operands.size() < 2) {
    throw InputError(fmt::format("compare needs two runs: {}", kSides),
                     "`trainmark compare --help` has examples");
  }
  const Style style = read_style(arguments);
  ComparisonRules rules{.strict = arguments.has("strict"), .metrics = arguments.list("metric")};
  if (const auto threshold = arguments.value("threshold")) {
    rules.threshold = read_share("--threshold", *threshold);
  }
  const Result base = load_result(store_path(arguments), arguments.operands[0]);
  const Result next = load_result(store_path(arguments), arguments.operands[1]);
  const Comparison comparison = compare(base, next, std::move(rules));
  for (const std::string& warning : comparison.warnings) warn(warning);
  deliver_report(arguments, style, [&](const Style& each) {
    return render_comparison(comparison, {arguments.operands[0], arguments.operands[1]}, each);
  });
  return fails(comparison) ? 1 : 0;
}

const Registration kCompare([] {
  return Command{"compare",
                 "find regressions between two runs, or two git refs",
                 {"[BASE NEW]", kSides, 0, 2},
                 flags_of_runs() + flags_of_refs(),
                 "  trainmark compare --refs main,HEAD --cmd 'train.py' --profile\n"
                 "  trainmark compare 3 last\n"
                 "  trainmark compare baseline.json last --threshold 3% --strict --format md",
                 compare_command};
});

}  // namespace
}  // namespace trainmark
