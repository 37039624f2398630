#include "report/formats/view_page.h"

#include <span>

#include "base/text.h"
#include "report/formats/page.h"

namespace trainmark {
namespace {

/// Further statements are folded away, so that the charts are not pushed far down.
constexpr size_t kOpenStatements = 8;
constexpr size_t kOpenWarnings = 3;

std::string statement_boxes(std::span<const Statement> all) {
  std::string html;
  for (const Statement& each : all) {
    std::vector<std::string> details = each.details;
    if (!each.logs.empty()) details.push_back("logs: " + each.logs);
    html += html_box("statement", html_paragraph(each.text, "lead") + html_list(details) +
                                      html_paragraph(join(each.background, " "), "quiet"));
  }
  return html;
}

std::string some_statements(std::span<const Statement> all, size_t open = kOpenStatements) {
  if (all.size() <= open + 1) return statement_boxes(all);
  return statement_boxes(all.first(open)) +
         html_folded(fmt::format("{} more", all.size() - open), statement_boxes(all.subspan(open)));
}

/// A table without a title, or with that of the one before, goes on under the same heading.
std::string titled_tables(std::span<const Section> sections, std::string title) {
  std::string html;
  std::string tables;
  for (const Section& section : sections) {
    if (!section.title.empty() && section.title != title) {
      html += html_section(title, tables);
      tables.clear();
      title = section.title;
    }
    tables += html_table(section.table) + html_paragraph(join(section.legend, " "), "quiet");
  }
  return html + html_section(title, tables);
}

std::string planned_commands(const std::vector<Statement>& plan) {
  std::string html;
  for (const Statement& entry : plan) {
    html += html_paragraph(entry.text) + html_code(join(entry.details, "\n"));
  }
  return html;
}

}  // namespace

std::string view_page(const View& view, const PageExtras& extras) {
  const std::string title = view.title.empty() ? "trainmark" : view.title;
  const std::span sections(view.sections);
  // A pivot table of several columns sums up the run better than a chart.
  const bool has_summary =
      !sections.empty() && sections[0].is_pivot && sections[0].table.columns.size() > 2;
  const size_t leading = has_summary ? 1 : 0;
  const std::string results = view.is_dry_run ? "Trials" : "Results";

  std::string html = html_box("answer", some_statements(view.answer));
  if (!view.title.empty() || !view.constants.empty()) html += html_header(title, view.constants);
  html +=
      html_box("warnings", html_section("Warnings", some_statements(view.warnings, kOpenWarnings)));
  html += titled_tables(sections.first(leading), results);
  html += html_section("Charts", extras.charts);
  html += titled_tables(sections.subspan(leading), results);
  html += html_section("Trials", planned_commands(view.plan));
  html += html_section(extras.failures_heading, some_statements(view.failures));
  html += html_box("notes", html_section("Notes", some_statements(view.notes)));
  return html_page(title, html + extras.appendix);
}

}  // namespace trainmark
