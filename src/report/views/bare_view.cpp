#include "report/views/bare_view.h"

#include "base/text.h"
#include "report/formats/formats.h"
#include "report/formats/page.h"

namespace trainmark {
namespace {

std::vector<std::string> lines_of(const std::vector<Statement>& statements) {
  std::vector<std::string> lines;
  for (const Statement& statement : statements) {
    const std::string details = join(statement.details, "; ");
    lines.push_back(statement.text + (details.empty() ? "" : " " + details));
  }
  return lines;
}

std::string page_of(const View& view, const std::vector<std::string>& charts) {
  std::string html;
  for (const std::string& line : lines_of(view.answer)) html += html_paragraph(line, "answer");
  html += html_paragraph(view.constants, "quiet");
  if (!view.warnings.empty()) html += html_section("Warnings", html_list(lines_of(view.warnings)));
  if (!charts.empty()) html += html_charts(charts);
  if (!view.failures.empty()) html += html_section("Causes", html_list(lines_of(view.failures)));
  for (const Section& section : view.sections) {
    html += html_section(
        section.title.empty() ? "Trials" : section.title,
        html_table(section.table) + html_paragraph(join(section.legend, " "), "quiet"));
  }
  return html_page(view.title, html);
}

}  // namespace

std::string render_view(const View& view, const Style& style,
                        const std::vector<std::string>& charts) {
  if (style.format == Format::html) return page_of(view, charts);
  return style.format == Format::md ? markdown_report({}, view) : terminal_report({}, view, style);
}

std::string format_change(std::optional<double> percent) {
  if (!percent) return "";
  const std::string digits = format_percent(*percent);
  return (*percent > 0 && digits != "0" ? "+" : "") + digits + "%";
}

std::string format_exactly(std::optional<double> value) {
  return value ? fmt::format("{}", *value) : "";
}

}  // namespace trainmark
