#include "report/views/history_view.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "core/codec.h"
#include "report/charts/chart.h"
#include "report/views/bare_view.h"

namespace trainmark {
namespace {

constexpr size_t kMostCharts = 60;
constexpr size_t kShortCommit = 9;

Metric metric_of(const HistoryPoint& point) {
  return point.measurement ? point.measurement->metric : Metric{};
}

/// "regressed", "improved", or empty where nothing changed.
std::string change_of(const Timeline& timeline, const HistoryPoint& point) {
  if (!point.changed) return "";
  const bool rose = point.change_percent.value_or(metric_of(point).value.value_or(0)) > 0;
  return rose == (timeline.metric.better == Better::higher) ? "improved" : "regressed";
}

/// With its program where another one has the same name. A sweep's empty variation has no name.
std::string timeline_label(const History& history, const Timeline& timeline) {
  const std::string name = timeline.name.empty() ? "(base)" : timeline.name;
  const bool has_namesake = std::ranges::any_of(history.timelines, [&](const Timeline& other) {
    return other.name == timeline.name && other.program != timeline.program;
  });
  return has_namesake && !timeline.program.empty() ? fmt::format("{} ({})", name, timeline.program)
                                                   : name;
}

std::string timeline_title(const History& history, const Timeline& timeline) {
  const std::string name = timeline_label(history, timeline);
  return timeline.hardware.empty() ? name : name + " on " + timeline.hardware;
}

Section timeline_section(const History& history, const Timeline& timeline, Digits digits) {
  Table table{{{"run", true},
               {"name", false, "", 2},
               {"date"},
               {"commit", false, "", 1},
               {"batch", true},
               column_for(timeline.metric),
               {"interval", true, "", 3},
               {"change", true},
               {"note"}}};
  for (const HistoryPoint& point : timeline.points) {
    const RunInfo& run = history.runs[point.run];
    const Metric metric = metric_of(point);
    const std::string change = change_of(timeline, point);
    table.rows.push_back(
        {{run.id, run.name.value_or(""),
          replace_all(format_time(run.created).substr(0, 16), "T", " "),
          run.environment.get("git_commit").substr(0, kShortCommit) +
              (run.environment.get("git_changes", "none") != "none" ? "+" : ""),
          point.batch, metric.value ? format_value(metric, *metric.value, digits) : "",
          format_interval(metric, digits), format_change(point.change_percent),
          !metric.value    ? std::string(name_of(point.outcome))
          : change.empty() ? ""
                           : "changed: " + change}});
  }
  for (size_t column = table.columns.size(); column-- > 0;) {
    const auto is_blank = [&](const Row& row) { return row.cells[column].empty(); };
    if (!std::all_of(table.rows.begin(), table.rows.end(), is_blank)) continue;
    const auto at = static_cast<ptrdiff_t>(column);
    table.columns.erase(table.columns.begin() + at);
    for (Row& row : table.rows) row.cells.erase(row.cells.begin() + at);
  }
  return {timeline_title(history, timeline), std::move(table)};
}

Statement statement_of(const History& history, const Timeline& timeline,
                       const HistoryPoint& point) {
  Statement statement{fmt::format("{} {} in run {}: {} {}.", timeline_label(history, timeline),
                                  change_of(timeline, point), history.runs[point.run].id,
                                  column_for(timeline.metric).heading,
                                  format_change(point.change_percent))};
  for (const auto& [name, before, after] : point.environment) {
    statement.details.push_back(fmt::format("{}: {} → {}", name, before.empty() ? "(none)" : before,
                                            after.empty() ? "(none)" : after));
  }
  return statement;
}

View history_view(const History& history, Digits digits) {
  View view{.title = "History", .constants = plural(history.runs.size(), "run")};
  if (history.unread_runs > 0) {
    view.constants += fmt::format("; --last reaches {} more", history.unread_runs);
  }
  for (const Timeline& timeline : history.timelines) {
    view.sections.push_back(timeline_section(history, timeline, digits));
    for (const HistoryPoint& point : timeline.points) {
      if (point.changed) view.answer.push_back(statement_of(history, timeline, point));
    }
  }
  if (view.answer.empty())
    view.answer.push_back({"Nothing moved beyond the threshold and the noise."});
  return view;
}

std::string chart_of(const History& history, const Timeline& timeline) {
  const bool in_mebibytes = timeline.metric.unit == "bytes";
  const double unit = in_mebibytes ? mebibytes(1).value() : 1;
  const auto scaled = [&](std::optional<double> value) {
    return value ? std::optional(*value / unit) : std::nullopt;
  };
  const char* suffix = in_mebibytes ? ", MiB" : timeline.metric.unit == "s" ? ", s" : "";
  LineChart chart{timeline_title(history, timeline),
                  "run",
                  full_heading(column_for(timeline.metric)) + suffix,
                  {{}}};
  for (const HistoryPoint& point : timeline.points) {
    const auto x = static_cast<double>(chart.ticks.size());
    const std::string& id = history.runs[point.run].id;
    const Metric metric = metric_of(point);
    chart.ticks.push_back({x, id});
    if (!metric.value) {
      chart.marks.push_back({x, std::string(name_of(point.outcome))});
      continue;
    }
    if (metric.over == Over::prediction) chart.whiskers = "predicted ranges";
    chart.series[0].points.push_back(
        {x, *metric.value / unit, scaled(metric.low), scaled(metric.high),
         fmt::format("run {}: {}", id, describe_value(metric, Digits::supported)), point.changed});
    if (point.changed) chart.marks.push_back({x, format_change(point.change_percent)});
  }
  chart.ring = "a run where the level changed";
  return draw(chart);
}

std::string history_json(const History& history) {
  Json json{{"schema", 1}, {"history", Json::array()}, {"unread_runs", history.unread_runs}};
  for (const Timeline& timeline : history.timelines) {
    Json points = Json::array();
    for (const HistoryPoint& point : timeline.points) {
      const RunInfo& run = history.runs[point.run];
      const Metric metric = metric_of(point);
      points.push_back({{"run", run.id},
                        {"name", run.name},
                        {"created", format_time(run.created)},
                        {"git_commit", run.environment.find("git_commit")},
                        {"outcome", point.outcome},
                        {"batch", parse_integer(point.batch)},
                        {"value", metric.value},
                        {"low", metric.low},
                        {"high", metric.high},
                        {"change_percent", point.change_percent},
                        {"changed", point.changed}});
    }
    json["history"].push_back({{"name", timeline.name},
                               {"parameters", timeline.parameters},
                               {"hardware", timeline.hardware},
                               {"metric", timeline.metric.name},
                               {"unit", timeline.metric.unit},
                               {"scope", timeline.metric.scope},
                               {"better", timeline.metric.better},
                               {"points", std::move(points)}});
  }
  return dump_json(json, 2) + '\n';
}

std::string history_csv(const History& history) {
  Table table;
  for (const char* heading : {"name", "hardware", "metric", "unit", "scope", "run", "created",
                              "outcome", "batch", "value", "change_percent", "changed"}) {
    table.columns.push_back({heading});
  }
  for (const Timeline& timeline : history.timelines) {
    for (const HistoryPoint& point : timeline.points) {
      const RunInfo& run = history.runs[point.run];
      table.rows.push_back(
          {{timeline.name, timeline.hardware, timeline.metric.name, timeline.metric.unit,
            std::string(name_of(timeline.metric.scope)), run.id, format_time(run.created),
            std::string(name_of(point.outcome)), point.batch,
            format_exactly(metric_of(point).value), format_exactly(point.change_percent),
            point.changed ? "true" : "false"}});
    }
  }
  return render_table(table, {Format::csv});
}

}  // namespace

std::string render_history(const History& history, const Style& style) {
  if (style.format == Format::json) return history_json(history);
  if (style.format == Format::csv) return history_csv(history);
  std::vector<std::string> charts;
  for (const Timeline& timeline : history.timelines) {
    if (style.format != Format::html || charts.size() == kMostCharts) break;
    if (timeline.points.size() > 1) charts.push_back(chart_of(history, timeline));
  }
  return render_view(history_view(history, digits_for(detail_of(style))), style, charts);
}

}  // namespace trainmark
