#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trainmark {

enum class Format { table, md, csv, json, junit, html };

/// How much a report for people says.
enum class Detail {
  answer,   ///< The answer and the warnings, beside a report that goes to a file.
  brief,    ///< Also a short table, without a search's losers and the axes at their defaults.
  verbose,  ///< Every trial, axis and column. Very long lists end in "and 12 more".
  whole,    ///< Nothing is cut.
};

/// Where and how output is shown.
struct Style {
  Format format = Format::table;
  size_t width = 80;
  bool colour = false;
  Detail detail = Detail::brief;  ///< Of a terminal's report.
};

/// Formats other than the terminal's are never brief.
[[nodiscard]] inline Detail detail_of(const Style& style) {
  return style.format == Format::table ? style.detail : Detail::verbose;
}

struct Column {
  std::string heading;
  bool numeric = false;  ///< Aligned to the right, and never cut.
  std::string note;      ///< Its unit or scope, under the heading.
  /// Above 0, a brief table that is too wide leaves it out, the highest first.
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
  /// So many columns name a row. A table that is too wide goes on below, with those again.
  size_t keys = 1;
};

/// As an aligned table within the width, as Markdown or as CSV.
[[nodiscard]] std::string render_table(const Table& table, const Style& style);

/// The heading with its note, for formats whose headings have one line.
[[nodiscard]] std::string full_heading(const Column& column);

/// The text with spaces on one side, so that it has this width.
[[nodiscard]] std::string padded(const std::string& text, size_t width, bool to_the_right);

}  // namespace trainmark
