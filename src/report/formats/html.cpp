#include <algorithm>
#include <span>

#include "base/text.h"
#include "report/charts/plots.h"
#include "report/formats/formats.h"
#include "report/formats/page.h"

namespace trainmark {
namespace {

/// Step charts beyond the first are folded away, and beyond the second left out.
constexpr size_t kOpenStepCharts = 12;
constexpr size_t kMostStepCharts = 2000;
constexpr size_t kOpenCharts = 8;

std::string statement_list(const std::vector<Statement>& all) {
  std::string html;
  for (const Statement& each : all) {
    std::vector<std::string> details = each.details;
    details.insert(details.end(), each.background.begin(), each.background.end());
    if (!each.logs.empty()) details.push_back("logs: " + each.logs);
    html += html_paragraph(each.text) + html_list(details);
  }
  return html;
}

std::string collapsed(const std::string& summary, const std::string& html) {
  return "<details><summary>" + summary + "</summary>\n" + html + "</details>\n";
}

std::string some_statements(const std::vector<Statement>& all) {
  constexpr size_t kOpen = 10;
  if (all.size() <= kOpen) return statement_list(all);
  return statement_list({all.begin(), all.begin() + kOpen}) +
         collapsed(fmt::format("{} more", all.size() - kOpen),
                   statement_list({all.begin() + kOpen, all.end()}));
}

std::string charts(std::span<const Plot> plots, bool small) {
  std::vector<std::string> drawn;
  for (const Plot& plot : plots) drawn.push_back(plot.svg);
  return html_charts(drawn, small);
}

/// Of very many charts, the first of each kind is in view.
std::string overview(const Result& result) {
  std::vector<Plot> plots = overview_plots(result);
  if (plots.size() <= kOpenCharts) return charts(plots, false);
  const auto rest = std::stable_partition(
      plots.begin(), plots.end(), [](const Plot& plot) { return !contains(plot.name, "-"); });
  return charts({plots.begin(), rest}, false) +
         collapsed(fmt::format("{} more", plots.end() - rest), charts({rest, plots.end()}, false));
}

std::string step_times(const Result& result) {
  Trials trials = all_trials(result);
  std::stable_partition(trials.begin(), trials.end(),
                        [](const auto* trial) { return trial->best; });
  std::string note = "The best trials come first. The warm-up is shaded, and the median is dashed.";
  if (std::ranges::any_of(result.suite.trials, &Trial::is_script))
    note += " For a script it is the mean.";
  if (trials.size() > kMostStepCharts) {
    trials.resize(kMostStepCharts);
    note += fmt::format(" Only {} trials are drawn.", kMostStepCharts);
  }
  const std::vector<Plot> plots = step_plots(result, trials);
  if (plots.empty()) return "";
  const size_t open = std::min(plots.size(), kOpenStepCharts);
  std::string html = html_paragraph(note, "quiet") + charts(std::span(plots).first(open), true);
  if (open == plots.size()) return html;
  return html + collapsed(fmt::format("{} more", plots.size() - open),
                          charts(std::span(plots).subspan(open), true));
}

std::string table_of(const Section& section) {
  return html_table(section.table) + html_paragraph(join(section.legend, " "), "quiet");
}

}  // namespace

std::string html_report(const Result& result, const View& view) {
  std::string html = html_paragraph(view.constants, "quiet");
  html += "<div class=\"answer\">\n" + statement_list(view.answer) + "</div>\n";
  std::string tables;
  for (const Section& section : view.sections) {
    if (section.is_pivot || !section.chart.stacks.empty()) {
      html += html_section(section.title, table_of(section));
    } else {
      tables += table_of(section);
    }
  }
  for (const Statement& entry : view.plan) {
    tables += html_paragraph(entry.text) + html_code(join(entry.details, "\n"));
  }
  Properties environment = result.run.environment;
  if (result.run.created > 0) environment.set("started", format_time(result.run.created));
  html += html_section("Charts", overview(result));
  html += html_section("Trials", tables);
  html += html_section("Without a result", some_statements(view.failures));
  html += html_section("Warnings", some_statements(view.warnings));
  html += html_section("Notes", some_statements(view.notes));
  html += html_section("Step times", step_times(result));
  html += html_section("Environment", html_properties(environment));
  html += html_section("Repeat it", html_code(format_command(view.command, 110)));
  return html_page(view.title.empty() ? "trainmark" : view.title, html);
}

}  // namespace trainmark
