#include "report/views/blame_view.h"

#include "base/json.h"
#include "base/text.h"
#include "report/formats/formats.h"
#include "report/views/bare_view.h"
#include "report/views/comparison_view.h"

namespace trainmark {
namespace {

std::string id_of(const Trial& commit) { return commit.parameters.get("commit"); }

/// "tokens/s (global) -5.1% [-6.0%, -4.2%] in 6 rounds"; empty if it has had none.
std::string change_in_turns(const Difference& difference) {
  if (difference.rounds == 0) return "";
  return fmt::format("{} {} in {}", full_heading(column_for(difference.metric)),
                     describe_change(difference), plural(difference.rounds, "round"));
}

Statement statement_of(const Culprit& culprit) {
  Statement statement{fmt::format("{} is slower than {}: {}.", culprit.commit->name,
                                  culprit.untested.empty() ? "its parent" : culprit.parent->name,
                                  change_in_turns(culprit.difference))};
  for (const Trial* commit : culprit.untested) {
    statement.details.push_back(commit->name + " does not run, and may be to blame instead.");
  }
  return statement;
}

Statement statement_of_rest(const Blame& blame, const Difference& rest) {
  const bool is_first = blame.culprits.empty();
  if (rest.verdict == Judgement::broke) {
    return {"There is no answer: the good and the bad commit must both run."};
  }
  Statement statement{rest.verdict == Judgement::unchanged
                          ? (is_first ? "The bad commit is no slower, within the threshold"
                                      : "No later slowdown passes the threshold")
                          : (is_first ? "There is no answer" : "The later commits are in doubt")};
  statement.text +=
      rest.rounds > 0 ? fmt::format(": up to {}, {}.", rest.name, change_in_turns(rest)) : ".";
  if (!rest.note.empty()) statement.details.push_back("But " + rest.note + ".");
  if (rest.verdict == Judgement::inconclusive) {
    statement.details.push_back(blame.remedy.empty()
                                    ? "Try a lower --threshold."
                                    : fmt::format("Try {}, or another --threshold.", blame.remedy));
  }
  return statement;
}

std::string blame_json(const Blame& blame, const RunInfo& run) {
  Json json{{"schema", 1}, {"culprits", Json::array()}, {"attempts", blame.attempts}};
  for (const Culprit& culprit : blame.culprits) {
    Json entry{{"commit", id_of(*culprit.commit)},
               {"change_percent", culprit.difference.change_percent},
               {"name", culprit.commit->name},
               {"against", id_of(*culprit.parent)},
               {"metric", culprit.difference.metric.name},
               {"untested", Json::array()}};
    for (const Trial* commit : culprit.untested) entry["untested"].push_back(id_of(*commit));
    entry.update(turns_json(culprit.difference));
    json["culprits"].push_back(std::move(entry));
  }
  json["certain"] =
      blame.has_answer && (!blame.rest || blame.rest->verdict == Judgement::unchanged);
  json["skipped"] = Json::array();
  for (const TrialResult* row : blame.skipped) {
    json["skipped"].push_back({{"commit", id_of(row->trial)}, {"cause", ending_of(*row)}});
  }
  json["run"] = run.id;
  return dump_json(json, 2) + '\n';
}

}  // namespace

std::vector<Statement> answer_of_commits(const Result& result) {
  if (result.findings.empty() || !is_one_run_of_commits(result)) return {};
  std::vector<Statement> answer;
  if (!result.suite.traits().seeks_culprits) {
    for (const Difference& difference : compare_commits(result).differences) {
      if (difference.rounds == 0) continue;
      answer.push_back({fmt::format("In turns, the verdict is {}: {}.", name_of(difference.verdict),
                                    change_in_turns(difference))});
    }
    return answer;
  }
  const Blame blame = blame_of(result);
  for (const Culprit& culprit : blame.culprits) answer.push_back(statement_of(culprit));
  if (blame.rest) answer.push_back(statement_of_rest(blame, *blame.rest));
  return answer;
}

std::string render_blame(const Result& result, const Style& style) {
  const Blame blame = blame_of(result);
  if (style.format == Format::json) return blame_json(blame, result.run);
  const std::vector<Trial>& commits = result.suite.trials;
  View view = view_of(result, {}, detail_of(style));
  view.title = fmt::format("From {} to {}", commits.front().name, commits.back().name);
  view.constants = fmt::format("{} of {} measured in {}, threshold {:g}%", result.trials.size(),
                               plural(commits.size(), "commit"), plural(blame.attempts, "attempt"),
                               100 * result.suite.commits()->least_change());
  view.answer = answer_of_commits(result);
  if (view.answer.empty()) view.answer = {{"There is no answer yet."}};
  view.sections.clear();
  view.notes.clear();
  Table table{{{"culprit"}, {"metric"}, {"before", true}, {"after", true}, {"change", true}}};
  for (const Culprit& culprit : blame.culprits) {
    const Difference& difference = culprit.difference;
    table.rows.push_back({{culprit.commit->name, full_heading(column_for(difference.metric)),
                           format_value(difference.metric, difference.base.value_or(0),
                                        digits_for(detail_of(style))),
                           format_value(difference.metric, difference.next.value_or(0),
                                        digits_for(detail_of(style))),
                           describe_change(difference)}});
  }
  if (!table.rows.empty())
    view.sections.push_back({"", std::move(table), {std::string(kLegendOfTurns)}});
  if (style.format == Format::html) return html_report(result, view);
  view.command.clear();
  return render_view(view, style, {});
}

}  // namespace trainmark
