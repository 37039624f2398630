#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trainmark {

enum class Format { table, md, csv, json, junit, html };

/// Where and how output is shown.
struct Style {
  Format format = Format::table;
  size_t width = 100;
  bool colour = false;
};

struct Column {
  std::string heading;
  bool numeric = false;  ///< Aligned to the right, and never cut.
  std::string note;      ///< Its unit or scope, under the heading.
  /// Above 0, a terminal that is too narrow leaves it out, the highest first.
  int expendable = 0;
};

struct Row {
  std::vector<std::string> cells;
  bool best = false;
  /// Stands in for the cells that a short row lacks: why a trial has no numbers.
  std::string remark;
};

/// Cells are plain text from anywhere; each format escapes them.
struct Table {
  std::vector<Column> columns;
  std::vector<Row> rows;
};

/// As an aligned table within the width, as Markdown or as CSV.
[[nodiscard]] std::string render_table(const Table& table, const Style& style);

/// The heading with its note, for formats whose headings have one line.
[[nodiscard]] std::string full_heading(const Column& column);

/// Printable lines of at most `width` columns, broken at spaces where there are any.
[[nodiscard]] std::vector<std::string> wrap(std::string_view text, size_t width);

}  // namespace trainmark
