// The answer in words.
#include <algorithm>
#include <map>

#include "analysis/ranking.h"
#include "analysis/runtimes.h"
#include "base/text.h"
#include "report/views/bare_view.h"
#include "report/views/blame_view.h"
#include "report/views/view.h"

namespace trainmark {
namespace {

/// With more cells than this, the marked rows say it better.
constexpr size_t kMostCells = 12;
/// The same where no search has more to tell than its row does.
constexpr size_t kMostPlainCells = 6;

std::string as_sentence(std::string text) {
  if (text.empty()) return text;
  if (text[0] >= 'a' && text[0] <= 'z') text[0] = static_cast<char>(text[0] - 'a' + 'A');
  return text.ends_with('.') ? text : text + '.';
}

std::string figures_of(const Result& result, const TrialResult& trial) {
  const Metric* compared = compared_metric(result, trial);
  std::vector<std::string> parts;
  if (compared != nullptr) parts.push_back(describe_value(*compared, Digits::supported));
  for (const char* name : {"latency_p99_seconds", "peak_memory_bytes", "export_seconds"}) {
    const Metric* metric = find_metric(trial.metrics, name);
    if (metric == nullptr || metric == compared || !metric->value) continue;
    parts.push_back(column_for(*metric).heading + ' ' + format_value(*metric, *metric->value));
  }
  const auto headroom = value_of(trial.metrics, "memory_headroom_bytes");
  // Room for the trial ten times over is no news.
  if (headroom &&
      *headroom < 10 * value_of(trial.metrics, "peak_memory_bytes").value_or(*headroom)) {
    parts.push_back("headroom " + format_bytes(*headroom));
  }
  return join(parts, ", ");
}

bool cannot_be_told_apart(const Result& result, const TrialResult& one, const TrialResult& other) {
  if (share_a_heat(result, one, other)) {
    const Contrast& won = *contrast_in_heat(result, one);
    const Contrast& lost = *contrast_in_heat(result, other);
    return won.low.value_or(won.change_percent) <= lost.high.value_or(lost.change_percent);
  }
  const Metric& a = *compared_metric(result, one);
  const Metric& b = *compared_metric(result, other);
  if (a.over == Over::attempts && b.over == Over::attempts) {
    return differ_by_noise(result, one, other);
  }
  const bool same_work = is_model_trial(one) ||
                         one.trial.parameters.get("batch") == other.trial.parameters.get("batch");
  return same_work && a.low && b.low && a.low <= b.high && b.low <= a.high;
}

/// Whether a smaller batch shows a better figure than the winner, and loses for the work done.
bool wins_per_sample(const Result& result, const Trials& ranked) {
  const TrialResult& best = *ranked.front();
  const Metric& won = *compared_metric(result, best);
  return !is_model_trial(best) &&
         std::any_of(ranked.begin(), ranked.end(), [&](const TrialResult* rival) {
           const Metric& lost = *compared_metric(result, *rival);
           return count_of(rival->trial.parameters, "batch") <
                      count_of(best.trial.parameters, "batch") &&
                  (won.better == Better::higher ? lost.value > won.value : lost.value < won.value);
         });
}

void explain_search(const Finding& finding, Statement& statement) {
  std::vector<std::string>& details = statement.details;
  std::vector<std::string>& background = statement.background;
  if (!finding.note.empty()) {
    (finding.stop == "plateau" ? background : details).push_back(as_sentence(finding.note));
  }
  std::vector<std::string> parts;
  for (const Contrast& contrast : finding.contrasts) {
    parts.push_back(
        fmt::format("batch {} {}", contrast.rival, format_change(contrast.change_percent)));
  }
  if (!parts.empty())
    background.push_back("Measured in turns against it: " + join(parts, ", ") + ".");
  if (finding.ties.empty()) return;
  parts.clear();
  for (const int64_t size : finding.ties) parts.push_back(std::to_string(size));
  const std::string last = parts.back();
  parts.pop_back();
  const std::string sizes = parts.empty() ? last : join(parts, ", ") + " and " + last;
  if (!finding.certain) {
    details.push_back(fmt::format("A tie with batch {}; the one with less memory wins.", sizes));
  } else if (*finding.certain) {
    background.push_back(fmt::format(
        "A tie with batch {}, but the choice is within --tolerance of the best.", sizes));
  } else {
    details.push_back(
        fmt::format("Not certain: it cannot be told from batch {}.{}", sizes,
                    finding.remedy.empty() ? "" : " To settle it, use " + finding.remedy + "."));
  }
}

/// Says so where the winner or the next best rests on one attempt, and so may have won by chance.
std::string caveat_of_one_attempt(const Result& result, const Trials& ranked) {
  if (ranked.size() < 2 || !result.suite.traits().is_runnable) return "";
  const size_t own = counted_attempts(*ranked[0]).size();
  const size_t next = counted_attempts(*ranked[1]).size();
  if (own > 1 && next > 1) return "";
  return fmt::format("This rests on one attempt {}; --repeat 5 would show the noise.",
                     own == next ? "each" : "of one of the two best");
}

std::string ranking_of_layouts(const Result& result, const Trials& ranked) {
  const auto layouts =
      group_by(ranked, [](const TrialResult& t) { return t.trial.parameters.get("parallel"); });
  const double top = compared_metric(result, *ranked.front())->value.value_or(0);
  if (layouts.size() < 2 || top == 0) return "";
  std::vector<std::string> parts;
  for (const Trials& layout : layouts) {
    const double value = compared_metric(result, *layout.front())->value.value_or(0);
    parts.push_back(fmt::format("{} {:.0f}%", layout.front()->trial.parameters.get("parallel"),
                                100 * value / top));
  }
  return "Layouts, best first: " + join(parts, ", ") + ".";
}

std::string ranking_of_runtimes(const Result& result, const Trials& heat) {
  std::vector<std::string> parts;
  for (const TrialResult* trial : heat) {
    const Metric& speed = *find_metric(trial->metrics, "relative_speed");
    parts.push_back(
        fmt::format("{} {:.2f}x", trial->trial.parameters.get("runtime"), speed.value.value_or(0)));
    if (speed.low && speed.high) {
      parts.back() += fmt::format(" [{:.2f}, {:.2f}]", *speed.low, *speed.high);
    }
  }
  return fmt::format("Runtimes in turns, {}: {}.",
                     is_searched(result, *heat.front())
                         ? "each at its best batch"
                         : "at batch " + heat.front()->trial.parameters.get("batch"),
                     join(parts, ", "));
}

std::optional<Statement> answer_for_cell(const Result& result, const Labels& labels,
                                         const Trials& cell) {
  const std::vector<std::string> varying = axes_of(cell).varying;
  std::vector<std::string> chosen = searched_axes(result);
  chosen.emplace_back("variation");
  const std::string subject = labels.without(*cell.front(), chosen);
  const std::string of_subject = subject.empty() ? "" : " for " + subject;
  const Trials ranked = in_order_of_merit(result, cell);
  if (ranked.empty()) {
    const Finding* finding = finding_of(result, *cell.front());
    if (std::ranges::any_of(cell, [](const TrialResult* trial) {
          return std::ranges::count(trial->warnings, NoticeCode::work_differs, &Notice::code) > 0;
        })) {
      return Statement{"None is called best, as the variations do different work in a step."};
    }
    const bool too_large = std::all_of(cell.begin(), cell.end(), [](const TrialResult* trial) {
      return is_out_of_memory(trial->outcome);
    });
    if (finding == nullptr && !(too_large && is_model_trial(*cell.front()))) return std::nullopt;
    Statement statement{(too_large ? "Nothing fits" : "No batch was chosen") + of_subject + "."};
    if (finding != nullptr) explain_search(*finding, statement);
    return statement;
  }
  const TrialResult& best = *ranked.front();
  const bool searched = is_searched(result, best);
  if (cell.size() == 1 && !searched) {
    if (best.trial.is_script()) return std::nullopt;  // It has an answer of its own.
    const bool is_one_of_many_commands = !is_model_trial(best) && result.trials.size() > 1;
    if (is_one_of_many_commands && !result.suite.traits().compares_variations) return std::nullopt;
    return Statement{(subject.empty() ? "Result" : subject) + ": " + figures_of(result, best) +
                     "."};
  }
  std::erase_if(chosen, [&](const std::string& axis) {
    return axis != "batch" && std::find(varying.begin(), varying.end(), axis) == varying.end();
  });
  const auto name = [&](const TrialResult& trial) {
    return is_model_trial(trial) ? describe_axes(trial, chosen) : labels.of(trial);
  };
  Statement statement{fmt::format("Best{}: {}, at {}.", is_model_trial(best) ? of_subject : "",
                                  name(best), figures_of(result, best))};
  if (const Finding* finding = finding_of(result, best)) {
    explain_search(*finding, statement);
  } else if (searched) {
    statement.details.emplace_back("The search has not ended; this is the best so far.");
  }
  for (const Trials& heat : heats_among(result, ranked)) {
    statement.details.push_back(ranking_of_runtimes(result, heat));
  }
  if (wins_per_sample(result, ranked)) {
    statement.details.push_back(fmt::format("Across batch sizes, {} is compared per sample.",
                                            column_for(*compared_metric(result, best)).heading));
  }
  if (std::ranges::count(best.warnings, NoticeCode::learns_differently, &Notice::code) > 0) {
    statement.details.emplace_back("But its loss leaves that of the base; see the warning.");
  }
  const bool by_work =
      std::ranges::count(best.warnings, NoticeCode::work_differs, &Notice::code) > 0;
  if (by_work)
    statement.details.emplace_back("It does the most work a second; steps differ in their work.");
  const std::string one_attempt = caveat_of_one_attempt(result, ranked);
  if (ranked.size() > 1 && !by_work && cannot_be_told_apart(result, best, *ranked[1])) {
    const char* remedy = share_a_heat(result, best, *ranked[1])
                             ? " A lower --tolerance can settle it."
                         : one_attempt.empty() ? " A higher --repeat can settle it."
                                               : "";
    statement.details.push_back(fmt::format("A tie with {}: the difference is within the noise.{}",
                                            name(*ranked[1]), remedy));
  }
  if (!one_attempt.empty()) statement.details.push_back(one_attempt);
  const std::string layouts = ranking_of_layouts(result, ranked);
  if (!layouts.empty()) statement.details.push_back(layouts);
  return statement;
}

Statement answer_for_scaling(const Result& result, const Labels& labels, const Trials& series) {
  const std::string subject = labels.without(*series.front(), scaled_axes(result, *series.front()));
  std::vector<std::string> parts;
  for (size_t at = 1; at < series.size(); ++at) {
    const TrialResult& trial = *series[at];
    parts.push_back(fmt::format("{:.2f}x on {} ({:.0f}% of ideal)",
                                value_of(trial.metrics, "speedup").value_or(0),
                                trial.trial.parameters.get("devices"),
                                100 * value_of(trial.metrics, "scaling_efficiency").value_or(0)));
  }
  return {fmt::format("Speed-up{} against {}: {}.", subject.empty() ? "" : " for " + subject,
                      plural(count_of(series.front()->trial.parameters, "devices"), "device"),
                      join(parts, ", "))};
}

}  // namespace

Statement tally(const Result& result) {
  std::map<Outcome, size_t> counts;
  size_t shaky = 0;
  size_t searches = 0;
  for (const TrialResult& trial : result.trials) {
    ++counts[trial.outcome];
    searches += trial.outcome == Outcome::planned && searches_batch(trial.trial) ? 1 : 0;
    const auto failed = [](const Attempt& attempt) { return attempt.outcome != Outcome::ok; };
    if (trial.outcome == Outcome::ok) {
      shaky += std::any_of(trial.attempts.begin(), trial.attempts.end(), failed) ? 1 : 0;
    }
  }
  std::vector<std::string> parts;
  for (const auto& [outcome, count] : counts) {
    parts.push_back(fmt::format("{} {}", count, name_of(outcome)));
    if (outcome == Outcome::ok && shaky > 0) {
      parts.back() += fmt::format(" ({} with a failed attempt)", shaky);
    } else if (outcome == Outcome::planned && searches > 0) {
      parts.back() += fmt::format(" ({} to search for the best batch)", searches);
    }
  }
  if (parts.empty()) return {"No trials."};

  return {plural(result.trials.size(), result.suite.traits().noun) + ": " + join(parts, ", ") +
          "."};
}

std::vector<Statement> answer_of(const Result& result, const Labels& labels) {
  if (result.suite.traits().measures_commits) return answer_of_commits(result);
  std::vector<Statement> answer;
  const auto add_some = [&](const std::vector<Trials>& groups, const auto& describe, size_t most) {
    size_t added = 0;
    for (const Trials& group : groups) {
      std::optional<Statement> statement = describe(result, labels, group);
      if (!statement) continue;
      if (++added > most) return answer.push_back({"The table has the others."});
      answer.push_back(std::move(*statement));
    }
  };
  const std::vector<Trials> cells = cells_of(result);
  if (result.findings.empty() && labels.by_axes() && cells.size() > kMostPlainCells) {
    const Trials ranked = in_order_of_merit(result, all_trials(result));
    if (!ranked.empty()) {
      answer.push_back({fmt::format("Fastest of all: {}, at {}.", labels.of(*ranked.front()),
                                    figures_of(result, *ranked.front()))});
      const std::string caveat = caveat_of_one_attempt(result, ranked);
      if (!caveat.empty()) answer.back().details = {caveat};
    }
  } else {
    add_some(cells, answer_for_cell, kMostCells);
  }
  add_some(scaling_series(result), answer_for_scaling, kMostPlainCells);
  return answer;
}

}  // namespace trainmark
