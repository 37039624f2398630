#include "analysis/compare/history.h"

#include "cli/output.h"
#include "cli/show_result.h"
#include "cli/trial_flags.h"
#include "engine/stored_runs.h"
#include "os/terminal.h"
#include "report/views/history_view.h"
#include "store/store.h"

namespace trainmark {
namespace {

int history_command(const Arguments& arguments) {
  const Style style =
      read_style(arguments, {Format::table, Format::md, Format::csv, Format::json, Format::html});
  HistoryQuery query{.words = arguments.operands, .metric = arguments.value("metric").value_or("")};
  if (const auto threshold = arguments.value("threshold")) {
    query.threshold = read_share("--threshold", *threshold);
  }
  const int64_t wanted = read_count("--last", arguments.value("last").value_or("30"));
  Store store(store_path(arguments));
  const History history = read_history(store, std::move(query), wanted);
  if (history.timelines.empty() && style.format == Format::table) {
    say("no measurements yet in " + store.root().string() +
        "; history leaves out `compare --refs` and `bisect`");
  } else {
    deliver_report(arguments, style,
                   [&](const Style& each) { return render_history(history, each); });
  }
  return 0;
}

const Registration kHistory([] {
  return Command{
      "history",
      "show trials over the stored runs, and where they changed",
      {"TRIAL", "a part of a trial's name, its script, or a parameter such as method=lora", 0,
       kAny},
      Flags{{"metric", Takes::one, "NAME", "the metric to follow (default: each trial's first)"},
            {"last", Takes::one, "N", "the newest runs with these trials (default 30)"},
            {"threshold", Takes::one, "PERCENT", "the least change that counts (default 5%)"}} +
          Flags{verbose_flag()} + output_flags(),
      "  trainmark history\n"
      "  trainmark history gpt2 method=lora --metric peak_memory_bytes --output history.html",
      history_command};
});

}  // namespace
}  // namespace trainmark
