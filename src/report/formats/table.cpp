#include "report/formats/table.h"

#include <algorithm>

#include "base/text.h"
#include "report/formats/aligned_table.h"
#include "report/formats/escape.h"

namespace trainmark {
namespace {

std::string cell_at(const Row& row, size_t column) {
  if (column == row.cells.size()) return row.remark;
  return column < row.cells.size() ? row.cells[column] : "";
}

/// The heading and the rows, every one whole, as text of the format.
std::vector<std::vector<std::string>> grid_of(const Table& table,
                                              std::string (*escape)(std::string_view)) {
  std::vector<std::vector<std::string>> grid(1);
  for (const Column& column : table.columns) grid[0].push_back(escape(full_heading(column)));
  for (const Row& row : table.rows) {
    std::vector<std::string>& cells = grid.emplace_back();
    for (size_t at = 0; at < table.columns.size(); ++at) cells.push_back(escape(cell_at(row, at)));
  }
  return grid;
}

std::string markdown_table(const Table& table) {
  auto grid = grid_of(table, escape_markdown);
  std::vector<Column> columns = table.columns;
  if (std::ranges::any_of(table.rows, &Row::best)) {
    columns.emplace_back();
    grid[0].emplace_back("Best");
    for (size_t at = 1; at < grid.size(); ++at) {
      grid[at].emplace_back(table.rows[at - 1].best ? "★" : "");
    }
  }
  std::vector<size_t> widths(columns.size(), 3);
  for (const auto& cells : grid) {
    for (size_t at = 0; at < cells.size(); ++at) {
      const size_t width = display_width(cells[at]);
      if (width <= 60) widths[at] = std::max(widths[at], width);
    }
  }
  std::vector<std::string> rule;
  for (size_t at = 0; at < columns.size(); ++at) {
    const std::string dashes(widths[at] - 1, '-');
    rule.push_back(columns[at].numeric ? dashes + ':' : ':' + dashes);
  }
  grid.insert(grid.begin() + 1, rule);
  std::string text;
  for (const auto& cells : grid) {
    for (size_t at = 0; at < cells.size(); ++at) {
      text += "| " + padded(cells[at], widths[at], columns[at].numeric) + ' ';
    }
    text += "|\n";
  }
  return text;
}

}  // namespace

std::string full_heading(const Column& column) {
  return column.note.empty() ? column.heading : column.heading + " (" + column.note + ")";
}

std::string padded(const std::string& text, size_t width, bool to_the_right) {
  const std::string space(width - std::min(width, display_width(text)), ' ');
  return to_the_right ? space + text : text + space;
}

std::string render_table(const Table& table, const Style& style) {
  if (style.format == Format::md) return markdown_table(table);
  if (style.format != Format::csv) return aligned_table(table, style);
  std::string text;
  for (const auto& cells : grid_of(table, escape_csv)) text += join(cells, ",") + '\n';
  return text;
}

}  // namespace trainmark
