#include "report/formats/table.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "report/formats/escape.h"

namespace trainmark {
namespace {

constexpr size_t kGap = 2;
constexpr size_t kNarrowest = 8;
/// Expendable columns go before a text column is wrapped to less than this.
constexpr size_t kComfortable = 28;

std::string cell_at(const Row& row, size_t column) {
  if (column == row.cells.size()) return row.remark;
  return column < row.cells.size() ? row.cells[column] : "";
}

std::string padded(const std::string& text, size_t width, bool to_the_right) {
  const std::string space(width - std::min(width, display_width(text)), ' ');
  return to_the_right ? space + text : text + space;
}

bool marks_best(const Table& table) {
  return std::any_of(table.rows.begin(), table.rows.end(), [](const Row& r) { return r.best; });
}

size_t longest_word(std::string_view text) {
  size_t longest = 0;
  for (const std::string& word : split(printable(text), ' ')) {
    longest = std::max(longest, display_width(word));
  }
  return longest;
}

/// The width of each column; 0 for one that is left out.
std::vector<size_t> fit_columns(const Table& table, size_t room) {
  const std::vector<Column>& columns = table.columns;
  std::vector<size_t> widths(columns.size(), 1);
  for (const Row& row : table.rows) {
    for (size_t at = 0; at < std::min(row.cells.size(), widths.size()); ++at) {
      widths[at] = std::max(widths[at], display_width(printable(row.cells[at])));
    }
  }
  std::vector<size_t> least = widths;
  std::vector<size_t> comfortable = widths;
  for (size_t at = 0; at < columns.size(); ++at) {
    const Column& column = columns[at];
    const size_t words = std::max(longest_word(column.heading), longest_word(column.note));
    if (!column.numeric) comfortable[at] = std::min(widths[at], kComfortable);
    comfortable[at] = std::max(comfortable[at], words);
    widths[at] = std::max({widths[at], display_width(printable(column.heading)),
                           display_width(printable(column.note))});
    least[at] = std::min(widths[at], column.numeric ? std::max(least[at], kNarrowest) : kNarrowest);
  }
  const auto too_wide = [&](const std::vector<size_t>& all) {
    return std::accumulate(all.begin(), all.end(), size_t{0}, [](size_t sum, size_t width) {
             return width == 0 ? sum : sum + width + kGap;
           }) > room + kGap;
  };
  while (too_wide(comfortable)) {
    size_t victim = columns.size();
    for (size_t at = 0; at < columns.size(); ++at) {
      if (widths[at] == 0 || columns[at].expendable == 0) continue;
      if (victim == columns.size() || columns[at].expendable >= columns[victim].expendable) {
        victim = at;
      }
    }
    if (victim == columns.size()) break;
    widths[victim] = comfortable[victim] = least[victim] = 0;
  }
  for (size_t& width : widths) width = std::min(width, room);
  for (const std::vector<size_t>* floor : {&comfortable, &least}) {
    while (too_wide(widths)) {
      size_t* widest = nullptr;
      for (size_t at = 0; at < widths.size(); ++at) {
        if (widths[at] > (*floor)[at] && (widest == nullptr || widths[at] > *widest)) {
          widest = &widths[at];
        }
      }
      if (widest == nullptr) break;
      --*widest;
    }
  }
  return widths;
}

class AlignedTable {
 public:
  AlignedTable(const Table& table, const Style& style)
      : table_(table),
        style_(style),
        gutter_(marks_best(table) ? 2 : 0),
        widths_(fit_columns(table, style.width - gutter_)) {}

  [[nodiscard]] std::string render() const {
    std::vector<Lines> headings(widths_.size());
    std::vector<Lines> rules(widths_.size());
    for (size_t at = 0; at < widths_.size(); ++at) {
      if (widths_[at] == 0) continue;
      const Column& column = table_.columns[at];
      headings[at] = wrap(column.heading, widths_[at]);
      for (const std::string& line : wrap(column.note, widths_[at])) headings[at].push_back(line);
      rules[at] = {std::string(widths_[at], '-')};
    }
    std::string text = band(headings, {}, "1") + band(rules, {}, "2");
    for (const Row& row : table_.rows) {
      std::vector<Lines> cells(std::min(row.cells.size(), widths_.size()));
      for (size_t at = 0; at < cells.size(); ++at) {
        if (widths_[at] > 0) cells[at] = wrap(row.cells[at], widths_[at]);
      }
      text += band(cells, row, row.best ? "1;32" : "");
    }
    return text;
  }

 private:
  using Lines = std::vector<std::string>;

  /// The lines of one row.
  [[nodiscard]] std::string band(const std::vector<Lines>& cells, const Row& row,
                                 std::string_view colour) const {
    size_t height = 1;
    for (const Lines& cell : cells) height = std::max(height, cell.size());
    std::string text;
    for (size_t index = 0; index < height; ++index) {
      std::string line = padded(row.best && index == 0 ? "*" : "", gutter_, false);
      for (size_t at = 0; at < cells.size(); ++at) {
        if (widths_[at] == 0) continue;
        const std::string part = index < cells[at].size() ? cells[at][index] : "";
        line += padded(part, widths_[at], table_.columns[at].numeric) + std::string(kGap, ' ');
      }
      if (index == 0 && !row.remark.empty()) {
        const size_t left = style_.width - std::min(style_.width, display_width(line));
        line += shorten(printable(row.remark), std::max(left, kNarrowest));
      }
      line.erase(line.find_last_not_of(' ') + 1);
      const bool coloured = style_.colour && !colour.empty();
      text += coloured ? fmt::format("\x1b[{}m{}\x1b[0m\n", colour, line) : line + '\n';
    }
    return text;
  }

  const Table& table_;
  const Style& style_;
  size_t gutter_;
  std::vector<size_t> widths_;
};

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
  if (marks_best(table)) {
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
  if (style.format != Format::csv) return AlignedTable(table, style).render();
  std::string text;
  for (const auto& cells : grid_of(table, escape_csv)) text += join(cells, ",") + '\n';
  return text;
}

}  // namespace trainmark
