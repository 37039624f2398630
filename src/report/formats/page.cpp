#include "report/formats/page.h"

#include <algorithm>

#include "base/embedded.h"
#include "base/text.h"
#include "base/version.h"
#include "report/formats/escape.h"

namespace trainmark {
namespace {

/// A longer cell may be broken into lines.
constexpr size_t kShortCell = 28;

/// A browser would break a line after the dashes of a flag.
std::string prose(std::string_view text) {
  std::vector<std::string> words = split(text, ' ');
  for (std::string& word : words) {
    const size_t end =
        std::min(word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_"), word.size());
    word = word.starts_with("--") && end > 2 ? "<span class=\"flag\">" + word.substr(0, end) +
                                                   "</span>" + escape_markup(word.substr(end))
                                             : escape_markup(word);
  }
  return join(words, " ");
}

/// A browser may break a long path after a slash, where it would else split a word.
std::string breakable_path(std::string_view text) {
  std::vector<std::string> parts = split(printable(text), '/');
  for (std::string& part : parts) part = escape_markup(part);
  return join(parts, "/<wbr>");
}

}  // namespace

std::string html_page(std::string_view title, std::string_view html) {
  return fmt::format(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{0}</title>
<style>
{1}{2}</style>
</head>
<body>
{3}<footer>Made by trainmark {4}</footer>
<script>
{5}</script>
</body>
</html>
)",
                     escape_markup(title), embedded_file("data/report/page.css"),
                     embedded_file("data/report/chart.css"), html, version(),
                     embedded_file("data/report/sort.js"));
}

std::string html_section(std::string_view heading, std::string_view html) {
  if (html.empty()) return "";
  return fmt::format("<section>\n<h2>{}</h2>\n{}</section>\n", escape_markup(heading), html);
}

std::string html_box(std::string_view css_class, std::string_view html) {
  if (html.empty()) return "";
  return fmt::format("<div class=\"{}\">\n{}</div>\n", escape_markup(css_class), html);
}

std::string html_folded(std::string_view summary, std::string_view html) {
  return fmt::format("<details><summary>{}</summary>\n{}</details>\n", escape_markup(summary),
                     html);
}

std::string html_header(std::string_view title, std::string_view subject) {
  return fmt::format("<header><h1>{}</h1>\n{}</header>\n", escape_markup(title),
                     html_paragraph(subject, "quiet"));
}

std::string html_paragraph(std::string_view text, std::string_view css_class) {
  if (text.empty()) return "";
  return fmt::format("<p class=\"{}\">{}</p>\n", escape_markup(css_class), prose(text));
}

std::string html_list(const std::vector<std::string>& items) {
  std::string html;
  for (const std::string& item : items) html += "<li>" + prose(item) + "</li>\n";
  return html.empty() ? "" : "<ul>\n" + html + "</ul>\n";
}

std::string html_properties(const Properties& properties) {
  std::string html;
  for (const auto& [name, value] : properties) {
    html += fmt::format("<dt>{}</dt><dd>{}</dd>\n", escape_markup(name), escape_markup(value));
  }
  return html.empty() ? "" : "<dl>\n" + html + "</dl>\n";
}

std::string html_code(std::string_view text) {
  if (text.empty()) return "";
  std::vector<std::string> lines = split(text, '\n');
  for (std::string& line : lines) line = escape_markup(line);
  return "<pre>" + join(lines, "\n") + "</pre>\n";
}

std::string html_table(const Table& table) {
  const auto alignment = [&](size_t at) { return table.columns[at].numeric ? " class=\"n\"" : ""; };
  std::string html = "<div class=\"scroll\"><table>\n<thead><tr>";
  for (size_t at = 0; at < table.columns.size(); ++at) {
    const Column& column = table.columns[at];
    html += fmt::format(R"(<th scope="col" tabindex="0"{}>{}<small>{}</small></th>)", alignment(at),
                        escape_markup(column.heading), escape_markup(column.note));
  }
  html += "</tr></thead>\n<tbody>\n";
  for (const Row& row : table.rows) {
    html += row.best ? R"(<tr class="best" title="The best of its kind">)" : "<tr>";
    const size_t filled = std::min(row.cells.size(), table.columns.size());
    for (size_t at = 0; at < filled; ++at) {
      const bool is_long = !table.columns[at].numeric && row.cells[at].size() > kShortCell;
      const bool is_path = is_long && !contains(row.cells[at], " ");
      html += fmt::format("<td{}>{}</td>", is_long ? " class=\"long\"" : alignment(at),
                          is_path ? breakable_path(row.cells[at]) : escape_markup(row.cells[at]));
    }
    if (filled < table.columns.size()) {
      html += fmt::format(R"(<td class="remark" colspan="{}">{}</td>)",
                          table.columns.size() - filled, escape_markup(row.remark));
    }
    html += "</tr>\n";
  }
  return html + "</tbody>\n</table></div>\n";
}

std::string html_charts(const std::vector<std::string>& html, bool small) {
  return html_box(small ? "charts small" : "charts", join(html, ""));
}

}  // namespace trainmark
