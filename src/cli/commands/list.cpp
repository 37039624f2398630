#include "cli/output.h"
#include "os/terminal.h"
#include "report/views/run_list.h"

namespace trainmark {
namespace {

int list_command(const Arguments& arguments) {
  const Style style = read_style(arguments, {Format::table, Format::md, Format::csv, Format::json});
  Store store(store_path(arguments));
  store.repair_index();
  const std::vector<RunSummary> runs = store.list();
  if (runs.empty() && style.format == Format::table) {
    say("no runs yet in " + store.root().string());
  } else {
    deliver(arguments, render_run_list(runs, style));
  }
  return 0;
}

const Registration kList([] {
  return Command{"list",
                 "list the stored runs",
                 {},
                 output_flags(),
                 "  trainmark list\n  trainmark list --store /scratch/runs --format json",
                 list_command};
});

}  // namespace
}  // namespace trainmark
