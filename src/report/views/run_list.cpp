#include "report/views/run_list.h"

#include "analysis/document/redaction.h"
#include "base/json.h"
#include "base/text.h"
#include "core/codec.h"

namespace trainmark {
namespace {

std::string run_list_json(const std::vector<RunSummary>& runs) {
  Json entries = Json::array();
  for (const RunSummary& run : runs) {
    entries.push_back({{"id", run.info.id},
                       {"name", run.info.name},
                       {"kind", run.kind},
                       {"created", format_time(run.info.created)},
                       {"argv", redacted(run.info.argv)},
                       {"attempts", run.attempts},
                       {"ok_attempts", run.ok_attempts},
                       {"finished", run.finished}});
  }
  return dump_json({{"schema", 1}, {"runs", entries}}, 2) + "\n";
}

}  // namespace

std::string render_run_list(const std::vector<RunSummary>& runs, const Style& style) {
  if (style.format == Format::json) return run_list_json(runs);
  Table table{.columns = {{"run", true},
                          {"name"},
                          {"started (UTC)"},
                          {"ok", true},
                          {"attempts", true},
                          {"state"},
                          {"command"}}};
  for (const RunSummary& run : runs) {
    const std::string time = format_time(run.info.created);
    const std::string command = shell_join(redacted(run.info.argv));
    const bool for_people = style.format == Format::table;
    table.rows.push_back({{run.info.id, run.info.name.value_or(""),
                           for_people ? replace_all(time.substr(0, 16), "T", " ") : time,
                           std::to_string(run.ok_attempts), std::to_string(run.attempts),
                           run.finished ? "done" : "open",
                           for_people ? shorten(printable(command), style.width - 56) : command}});
  }
  return render_table(table, style);
}

}  // namespace trainmark
