#include "report/formats/table.h"

#include <algorithm>
#include <cctype>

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

std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words;
  for (std::string& word : split(printable(text), ' ')) {
    const bool follows_number = !words.empty() && !words.back().empty() &&
                                std::isdigit(static_cast<unsigned char>(words.back().back())) != 0;
    if (follows_number &&
        is_among(word.substr(0, word.find_first_of(".,;:)")),
                 {"B", "KiB", "MiB", "GiB", "TiB", "µs", "ms", "s", "min", "h"})) {
      words.back() += ' ' + word;
    } else {
      words.push_back(std::move(word));
    }
  }
  return words;
}

std::vector<std::string> wrap_words(std::string_view text, size_t width) {
  std::vector<std::string> lines;
  size_t used = 0;
  for (const std::string& word : words_of(text)) {
    const size_t length = display_width(word);
    if (!lines.empty() && used + 1 + length <= width) {
      lines.back() += ' ' + word;
      used += 1 + length;
    } else if (!word.empty()) {
      lines.push_back(word);
      used = length;
    }
  }
  return lines;
}

std::vector<std::string> wrap(std::string_view text, size_t width) {
  const std::string plain = printable(text);
  std::vector<std::string> lines;
  for (std::string_view rest = plain; !rest.empty();) {
    size_t end = 0;
    for (size_t used = 0; end < rest.size();) {
      size_t next = end + 1;
      while (next < rest.size() && (static_cast<unsigned char>(rest[next]) & 0xC0U) == 0x80) ++next;
      used += next == end + 1 ? 1 : display_width(rest.substr(end, next - end));
      if (used > width && end > 0) break;
      end = next;
    }
    if (end < rest.size()) {
      const size_t space = rest.substr(0, end + 1).rfind(' ');
      const size_t joint = rest.substr(0, end).find_last_of("/_-,");
      if (space != std::string_view::npos && space > 0) {
        end = space;
      } else if (joint != std::string_view::npos && joint > end / 3) {
        end = joint + 1;
      }
    }
    lines.emplace_back(rest.substr(0, end));
    rest.remove_prefix(std::min(rest.find_first_not_of(' ', end), rest.size()));
  }
  return lines;
}

std::string render_table(const Table& table, const Style& style) {
  if (style.format == Format::md) return markdown_table(table);
  if (style.format != Format::csv) return aligned_table(table, style);
  std::string text;
  for (const auto& cells : grid_of(table, escape_csv)) text += join(cells, ",") + '\n';
  return text;
}

}  // namespace trainmark
