#include "report/views/comparison_view.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/json.h"
#include "base/text.h"
#include "core/codec.h"
#include "report/charts/chart.h"
#include "report/formats/junit.h"
#include "report/views/bare_view.h"
#include "stats/difference.h"

namespace trainmark {
namespace {

constexpr size_t kMostNamed = 5;
constexpr size_t kMostBriefRows = 6;

/// A sweep's empty variation has no name.
std::string difference_label(const Difference& difference) {
  return difference.name.empty() ? "(base)" : difference.name;
}

std::string metric_label(const Difference& difference) {
  return full_heading(column_for(difference.metric));
}

std::string shown(const Difference& difference, std::optional<double> value, Digits digits) {
  return value ? format_value(difference.metric, *value, digits) : "";
}

/// "tokens/s (global) 9,120 → 8,000 (-12%)", or else what became of the trial.
std::string describe(const Difference& difference, Digits digits = Digits::usual) {
  if (!difference.base || !difference.next) return difference.note;
  const std::string change = describe_change(difference);
  return fmt::format(
      "{} {} → {}{}{}", metric_label(difference), shown(difference, difference.base, digits),
      shown(difference, difference.next, digits), change.empty() ? "" : " (" + change + ")",
      difference.note.empty() ? "" : ", " + difference.note);
}

/// The gravest first, and otherwise in plan order.
std::vector<const Difference*> by_gravity(const Comparison& comparison) {
  std::vector<const Difference*> sorted;
  for (const Difference& difference : comparison.differences) sorted.push_back(&difference);
  std::stable_sort(sorted.begin(), sorted.end(), [](const Difference* a, const Difference* b) {
    return a->verdict < b->verdict;
  });
  return sorted;
}

std::vector<Statement> comparison_answer(const Comparison& comparison) {
  std::map<Judgement, size_t> counts;
  size_t repeats = 0;
  const Difference* doubtful = nullptr;
  for (const Difference& difference : comparison.differences) {
    ++counts[difference.verdict];
    if (doubtful == nullptr && difference.may_hide_regression) doubtful = &difference;
    repeats = std::max(repeats, difference.repeats_needed.value_or(0));
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [verdict, count] : counts) {
    parts.push_back(fmt::format("{} {}", count, name_of(verdict)));
  }
  const char* lead = fails(comparison) ? "Failed"
                     : doubtful != nullptr || counts.contains(Judgement::inconclusive) ||
                             compared_nothing(comparison)
                         ? "Not settled"
                         : "No regression";
  std::vector<Statement> answer{
      {fmt::format("{}: {}.", lead, parts.empty() ? "there are no trials" : join(parts, ", "))}};
  if (compared_nothing(comparison)) {
    answer = {
        {fmt::format("{}: no number was compared, as no metric has a value on both sides.", lead)}};
    if (!parts.empty()) answer.front().details = {"Trials: " + join(parts, ", ") + "."};
  }
  for (const Difference* difference : by_gravity(comparison)) {
    if (!fails(comparison, difference->verdict) || answer.size() > kMostNamed) break;
    answer.push_back(
        {fmt::format("{} {}{}: {}", difference_label(*difference),
                     difference->verdict == Judgement::inconclusive ? "is " : "",
                     name_of(difference->verdict), describe(*difference, Digits::supported))});
  }
  if (repeats > 0) {
    answer.push_back({fmt::format(
        "To settle what is inconclusive, measure both sides with --repeat {}{}.", repeats,
        repeats == kMostRepeatsAdvised ? " or more, or on a quieter machine" : "")});
  } else if (doubtful != nullptr && !fails(comparison)) {
    answer.push_back(
        {fmt::format("No regression was found, but the attempts of {} are too few or too noisy to "
                     "rule one out. A larger --repeat would help.",
                     difference_label(*doubtful))});
  }
  return answer;
}

std::string thresholds_of(const Comparison& comparison) {
  const double usual = comparison.rules.threshold;
  const double speed = comparison.speed_threshold.value_or(usual);
  return fmt::format(
      "{}threshold {:g}%{}", comparison.speed_threshold ? "measured in turns, " : "", 100 * speed,
      speed == usual ? "" : fmt::format(" for speed and {:g}% for the rest", 100 * usual));
}

std::string side_label(const std::string& name) {
  return parse_integer(name) ? "run " + name : name;
}

View comparison_view(const Comparison& comparison, const SideNames& names, const Style& style) {
  const Digits digits = digits_for(detail_of(style));
  View view{.title = fmt::format("{} against {}", side_label(names.next), side_label(names.base)),
            .constants = fmt::format("{}{}", thresholds_of(comparison),
                                     comparison.rules.strict ? ", strict" : ""),
            .answer = comparison_answer(comparison)};
  Table table{{{"trial"},
               {"metric"},
               {"base", true},
               {"new", true},
               {"change", true},
               {"attempts", true, "", 1},
               {"verdict"}}};
  const bool is_long =
      digits == Digits::supported && comparison.differences.size() > kMostBriefRows;
  for (const Difference* entry : by_gravity(comparison)) {
    if (is_long && entry->verdict == Judgement::unchanged && entry->note.empty()) {
      view.more = "--verbose also lists what is unchanged.";
      continue;
    }
    std::string verdict(name_of(entry->verdict));
    if (entry->repeats_needed) {
      verdict += fmt::format(" (needs {})", *entry->repeats_needed);
    } else if (!entry->note.empty()) {
      view.failures.push_back({fmt::format("{}: {}", difference_label(*entry), entry->note)});
      if (!entry->hint.empty()) view.failures.back().details = {"hint: " + entry->hint};
    }
    const bool both = entry->base && entry->next;
    table.rows.push_back(
        {{difference_label(*entry), metric_label(*entry), shown(*entry, entry->base, digits),
          shown(*entry, entry->next, digits), describe_change(*entry),
          both ? fmt::format("{}, {}", entry->base_attempts, entry->next_attempts) : "", verdict}});
  }
  table.keys = 2;
  if (!table.rows.empty()) view.sections.push_back({.table = std::move(table)});
  if (!view.sections.empty() &&
      std::ranges::any_of(comparison.differences,
                          [](const Difference& each) { return each.low_percent.has_value(); })) {
    view.sections.back().legend = {std::string(kLegendOfTurns)};
  }

  Table environment{{{"setting"}, {"base"}, {"new"}}};
  for (const auto& [name, base, next] : comparison.environment) {
    const size_t length =
        name == "git_commit" && digits == Digits::supported ? 10 : std::string::npos;
    environment.rows.push_back({{name, base.empty() ? "(none)" : base.substr(0, length),
                                 next.empty() ? "(none)" : next.substr(0, length)}});
  }
  if (!environment.rows.empty()) view.sections.push_back({"What differs", std::move(environment)});
  if (style.format == Format::table) return view;
  for (const std::string& warning : comparison.warnings) view.warnings.push_back({warning});
  return view;
}

/// Signed so that worse always points left.
std::vector<std::string> charts_of(const Comparison& comparison) {
  BarChart chart{.title = "Changes, the gravest first",
                 .caption = "worse (left) or better (right)",
                 .reach = 100 * comparison.rules.threshold};
  for (const Difference* entry : by_gravity(comparison)) {
    if (!entry->change_percent) continue;
    const double sign = entry->metric.better == Better::higher ? 1 : -1;
    chart.bars.push_back(
        {.label = difference_label(*entry) + ", " + column_for(entry->metric).heading,
         .value = sign * *entry->change_percent,
         .text =
             fmt::format("{} {}", format_change(entry->change_percent), name_of(entry->verdict)),
         .emphasis = fails(comparison, entry->verdict) ? Emphasis::fault : Emphasis::none});
    if (!entry->low_percent || !entry->high_percent) continue;
    chart.bars.back().low = std::min(sign * *entry->low_percent, sign * *entry->high_percent);
    chart.bars.back().high = std::max(sign * *entry->low_percent, sign * *entry->high_percent);
  }
  return chart.bars.empty() ? std::vector<std::string>{} : std::vector{draw(chart)};
}

std::string comparison_json(const Comparison& comparison) {
  Json json{{"schema", 1}, {"comparisons", Json::array()}};
  for (const Difference& entry : comparison.differences) {
    json["comparisons"].push_back({{"name", entry.name},
                                   {"metric", text_or_null(entry.metric.name)},
                                   {"base", entry.base},
                                   {"new", entry.next},
                                   {"change_percent", entry.change_percent},
                                   {"verdict", name_of(entry.verdict)},
                                   {"unit", entry.metric.unit},
                                   {"scope", entry.metric.scope},
                                   {"better", entry.metric.better},
                                   {"base_attempts", entry.base_attempts},
                                   {"new_attempts", entry.next_attempts},
                                   {"p_value", entry.p_value},
                                   {"repeats_needed", entry.repeats_needed},
                                   {"note", text_or_null(entry.note)}});
    if (entry.rounds > 0) json["comparisons"].back().update(turns_json(entry));
  }
  json["passed"] = !fails(comparison);
  json["threshold_percent"] = 100 * comparison.speed_threshold.value_or(comparison.rules.threshold);
  Json& environment = json["environment"] = Json::array();
  for (const auto& [name, base, next] : comparison.environment) {
    environment.push_back(
        {{"name", name}, {"base", text_or_null(base)}, {"new", text_or_null(next)}});
  }
  json["warnings"] = comparison.warnings;
  if (comparison.speed_threshold) json["run"] = comparison.base.id;  // Of `compare --refs`.
  return dump_json(json, 2) + '\n';
}

std::string comparison_csv(const Comparison& comparison) {
  Table table{{{"name"},
               {"metric"},
               {"unit"},
               {"scope"},
               {"base"},
               {"new"},
               {"change_percent"},
               {"verdict"},
               {"repeats_needed"},
               {"note"}}};
  for (const Difference& entry : comparison.differences) {
    table.rows.push_back(
        {{entry.name, entry.metric.name, entry.metric.unit,
          std::string(name_of(entry.metric.scope)), format_exactly(entry.base),
          format_exactly(entry.next), format_exactly(entry.change_percent),
          std::string(name_of(entry.verdict)), format_exactly(entry.repeats_needed), entry.note}});
  }
  return render_table(table, {Format::csv});
}

std::string comparison_junit(const Comparison& comparison) {
  std::vector<TestCase> cases;
  for (const Difference& entry : comparison.differences) {
    TestCase& test = cases.emplace_back();
    test.name =
        difference_label(entry) + (entry.metric.name.empty() ? "" : ": " + entry.metric.name);
    test.group = "trainmark.compare";
    test.type = name_of(entry.verdict);
    const std::string details = describe(entry);
    test.message = details.empty() ? test.type : test.type + ": " + details;
    if (fails(comparison, entry.verdict)) {
      test.status = TestCase::Status::failed;
    } else if (entry.verdict == Judgement::inconclusive || entry.verdict == Judgement::removed) {
      test.status = TestCase::Status::skipped;
    } else {
      test.output = {test.message};
    }
    if (cases.size() == 1)
      test.output.insert(test.output.end(), comparison.warnings.begin(), comparison.warnings.end());
  }
  if (comparison.rules.strict && compared_nothing(comparison)) {
    TestCase& test = cases.emplace_back();
    test.name = test.message = "no number was compared";
    test.group = "trainmark.compare";
    test.status = TestCase::Status::failed;
  }
  Properties properties;
  for (const auto& [name, base, next] : comparison.environment) {
    properties.set(name, fmt::format("{} → {}", base, next));
  }
  return render_junit("trainmark compare", cases, properties);
}

}  // namespace

std::string describe_change(const Difference& difference) {
  std::string change = format_change(difference.change_percent);
  if (!difference.low_percent || !difference.high_percent) return change;
  return fmt::format("{} [{}, {}]", change, format_change(difference.low_percent),
                     format_change(difference.high_percent));
}

Json turns_json(const Difference& difference) {
  return {{"low_percent", difference.low_percent},
          {"high_percent", difference.high_percent},
          {"rounds", difference.rounds}};
}

std::string render_comparison(const Comparison& comparison, const SideNames& names,
                              const Style& style) {
  if (style.format == Format::json) return comparison_json(comparison);
  if (style.format == Format::csv) return comparison_csv(comparison);
  if (style.format == Format::junit) return comparison_junit(comparison);
  return render_view(
      comparison_view(comparison, names, style), style,
      style.format == Format::html ? charts_of(comparison) : std::vector<std::string>{});
}

}  // namespace trainmark
