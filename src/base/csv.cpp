#include "base/csv.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace trainmark {
namespace {

constexpr size_t kRowsThatShowTheShape = 50;
constexpr size_t kMostCells = 5'000'000;
constexpr size_t kNone = std::string_view::npos;

size_t filled(const CsvRow& row) {
  return std::ranges::count_if(row.cells, [](const std::string& cell) { return !cell.empty(); });
}

class RowReader {
 public:
  RowReader(std::string_view text, char separator) : text_(text), separator_(separator) {}

  /// The next row that is not empty.
  std::optional<CsvRow> next() {
    while (at_ < text_.size()) {
      CsvRow row{.line = line_};
      do {
        row.cells.push_back(cell());
      } while (at_ < text_.size() && text_[at_++] == separator_ && row.cells.size() <= kMostCells);
      ++line_;
      if (filled(row) > 0) return row;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool met_unclosed_quote() const { return unclosed_; }

 private:
  std::string cell() {
    std::string content;
    at_ = std::min(text_.find_first_not_of(' ', at_), text_.size());
    // A doubled quote closes the quoted part and opens the next.
    for (bool again = false; at_ < text_.size() && text_[at_] == '"'; again = true) {
      const size_t close = text_.find('"', at_ + 1);
      unclosed_ = close == kNone;
      const std::string_view part = text_.substr(at_ + 1, close - at_ - 1);
      content.append(again ? "\"" : "").append(part);
      line_ += static_cast<int>(std::ranges::count(part, '\n'));
      at_ = unclosed_ ? text_.size() : close + 1;
    }
    while (at_ < text_.size() && text_[at_] != separator_ && text_[at_] != '\n') {
      content += text_[at_++];
    }
    return std::string(trim(content));
  }

  std::string_view text_;
  char separator_;
  size_t at_ = 0;
  int line_ = 1;
  bool unclosed_ = false;
};

/// How a separator cuts the first rows.
struct Shape {
  char separator = ',';
  size_t width = 1;  ///< The most common one.
  size_t rows = 0;   ///< That have this width; 0 where the separator does not occur.
  size_t most_filled = 0;
};

Shape shape_with(std::string_view text, char separator) {
  Shape shape{.separator = separator};
  std::map<size_t, size_t> rows_by_width;
  RowReader reader(text, separator);
  for (size_t count = 0; count < kRowsThatShowTheShape; ++count) {
    const auto row = reader.next();
    if (!row) break;
    ++rows_by_width[row->cells.size()];
    shape.most_filled = std::max(shape.most_filled, filled(*row));
  }
  size_t most = 0;
  for (const auto& [width, rows] : rows_by_width) {
    if (rows < most) continue;
    most = rows;
    shape.width = width;
    shape.rows = width > 1 ? rows : 0;
  }
  return shape;
}

Shape find_shape(std::string_view text) {
  Shape best = shape_with(text, ',');
  // Commas also stand in numbers and titles, so they lose a tie.
  for (const char separator : {';', '\t'}) {
    const Shape shape = shape_with(text, separator);
    if (shape.rows > std::min<size_t>(best.rows, 1) && shape.rows + 1 >= best.rows) best = shape;
  }
  return best;
}

bool is_title(const CsvRow& row, const Shape& shape) {
  if (shape.width == 1) return false;
  // The first column often has no heading: it is the index of a data frame.
  const size_t headings = filled(row) + (row.cells.front().empty() ? 1 : 0);
  return row.cells.size() < shape.width || (headings < shape.most_filled && headings < 2);
}

/// The text as a number whose decimal mark is this, and whose thousands have the other mark, a
/// space or an apostrophe.
std::optional<double> number_with(std::string text, char decimal) {
  const char thousands = decimal == '.' ? ',' : '.';
  for (const char* mark : {" ", "'", "\u00A0", "\u202F", "\u2019"}) {
    if (contains(text, mark)) text = replace_all(text, mark, {&thousands, 1});
  }
  const size_t start = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
  const size_t end = std::min(text.find(decimal), text.size());
  if (const size_t first = text.find(thousands); first != kNone) {
    if (first == start || first > start + 3 || first > end || text[start] == '0') return {};
    if ((end - first) % 4 != 0 || text.find(thousands, end) != kNone) return {};
    for (size_t at = first; at < end; ++at) {
      const bool is_digit = text[at] >= '0' && text[at] <= '9';
      if ((at - first) % 4 == 0 ? text[at] != thousands : !is_digit) return {};
    }
  }
  std::erase(text, thousands);
  std::ranges::replace(text, decimal, '.');
  return parse_number(text);
}

/// Whether what looked like titles is a narrower table, with some of the same headings.
bool holds_earlier_table(const std::vector<CsvRow>& titles, const CsvRow& header) {
  const auto has_number = [](const CsvRow& row) {
    return std::ranges::any_of(row.cells, CsvTable::is_number);
  };
  const auto is_heading = [&](const std::string& cell) {
    return !cell.empty() && std::ranges::count(header.cells, cell) > 0;
  };
  for (size_t at = 0; at + 1 < titles.size(); ++at) {
    const bool could_head = !has_number(titles[at]) && has_number(titles[at + 1]) &&
                            titles[at].cells.size() == titles[at + 1].cells.size();
    if (could_head && std::ranges::any_of(titles[at].cells, is_heading)) return true;
  }
  return false;
}

}  // namespace

CsvTable::CsvTable(std::string_view text, std::string file) : file_(std::move(file)) {
  const Shape shape = find_shape(text);
  separator_ = shape.separator;
  RowReader reader(text, separator_);
  std::vector<CsvRow> titles;
  while (auto row = reader.next()) {
    const Place place{file_, row->line};
    if (reader.met_unclosed_quote()) {
      throw InputError("a quote is never closed", "write a quote inside a cell as \"\"", place);
    }
    if (std::max(header_.size(), row->cells.size()) * (rows_.size() + 1) > kMostCells) {
      throw InputError("the table has more than 5 million cells", "split the file", place);
    }
    if (header_.empty()) {
      if (is_title(*row, shape) || row->cells.front().starts_with("sep=")) {
        if (titles.size() < kRowsThatShowTheShape) titles.push_back(std::move(*row));
        continue;
      }
      if (holds_earlier_table(titles, *row)) {
        throw InputError("the headings change here", "write each table to a file of its own",
                         place);
      }
      header_ = std::move(row->cells);
      if (std::ranges::all_of(header_, [](auto& cell) { return parse_number(cell).has_value(); })) {
        throw InputError("expected a row of headings, not of numbers",
                         "name the columns; with decimal commas, part them by semicolons", place);
      }
      continue;
    }
    while (row->cells.size() > header_.size() && row->cells.back().empty()) row->cells.pop_back();
    if (row->cells.size() > header_.size()) {
      throw InputError(fmt::format("this row has {} under {}", plural(row->cells.size(), "cell"),
                                   plural(header_.size(), "heading")),
                       "put quotes round a cell that holds the separator", place);
    }
    row->written = row->cells.size();
    row->cells.resize(header_.size());
    for (const std::string& cell : row->cells) {
      const bool by_point = number_with(cell, '.').has_value();
      const bool by_comma = number_with(cell, ',').has_value();
      has_decimal_point_ = has_decimal_point_ || (by_point && !by_comma);
      has_decimal_comma_ = has_decimal_comma_ || (by_comma && !by_point);
    }
    rows_.push_back(std::move(*row));
  }
}

std::optional<size_t> CsvTable::column(std::string_view heading) const {
  for (const bool exactly : {true, false}) {
    const auto is_it = [&](const std::string& other) {
      return exactly ? other == heading : lowercase(other) == lowercase(heading);
    };
    const auto found = std::ranges::find_if(header_, is_it);
    if (found == header_.end()) continue;
    if (std::ranges::count_if(header_, is_it) == 1) return found - header_.begin();
    throw InputError(fmt::format("two columns are named \"{}\"", heading), "rename one", {file_});
  }
  return std::nullopt;
}

bool CsvTable::is_number(const std::string& cell) {
  return number_with(cell, '.') || number_with(cell, ',');
}

std::optional<double> CsvTable::number(const CsvRow& row, size_t column) const {
  const std::string& cell = row.cells.at(column);
  const auto by_point = number_with(cell, '.');
  const auto by_comma = number_with(cell, ',');
  if (!by_point || !by_comma) return by_point ? by_point : by_comma;
  if (cell.find_first_of(".,") == kNone) return by_point;
  if (has_decimal_comma_ && !has_decimal_point_ && contains(cell, ",")) return by_comma;
  const bool points_are_likely =
      has_decimal_point_ || separator_ == ',' || (separator_ == '\t' && !contains(cell, ","));
  if (points_are_likely && !has_decimal_comma_) return by_point;
  throw InputError(fmt::format("\"{}\" is ambiguous {}: it could be {} or {}", cell,
                               has_decimal_comma_ ? "beside decimal commas"
                                                  : "in a file that may have decimal commas",
                               *by_point, *by_comma),
                   "save it with commas between cells, decimal points, and no marks for thousands",
                   {file_, row.line});
}

}  // namespace trainmark
