#include "extract/results/sample_rows.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace trainmark {
namespace {

/// A word, and not one that stands for a missing number or says why it is missing.
bool is_name(const std::string& cell) {
  const std::string word = lowercase(cell);
  const auto is_in_it = [&](const char* part) { return contains(word, part); };
  return !word.empty() && !word.starts_with('#') && word.find_first_of("0123456789") != 0 &&
         !is_among(word, {"n/a", "na", "none", "null", "-", "--", "?", "oom"}) &&
         std::ranges::none_of(std::array{"out of memory", "err", "fail", "crash", "timeout",
                                         "timed out", "skip", "kill", "abort"},
                              is_in_it);
}

/// Whether a row, below some with numbers, heads another table.
bool is_new_header(const CsvRow& row, size_t column) {
  return is_name(row.cells[column]) && std::ranges::none_of(row.cells, CsvTable::is_number);
}

using Rows = std::vector<const CsvRow*>;

bool holds_numbers(const Rows& rows, size_t column) {
  return std::ranges::any_of(
      rows, [&](const CsvRow* row) { return CsvTable::is_number(row->cells[column]); });
}

/// The cell that calls its row a summary or a comment; nothing if none does.
std::optional<size_t> label_of(const CsvRow& row) {
  const std::string& first = row.cells.front();
  if (first.starts_with('#') && !first.ends_with('!') && first != "#N/A") return 0;
  const auto label = std::ranges::find_if(row.cells, is_summary_label);
  return label == row.cells.end() ? std::nullopt : std::optional<size_t>(label - row.cells.begin());
}

/// Takes the summaries out of the samples: labelled rows at the end or with their label in place of
/// a number, and last rows that lack the count that the others begin with.
void separate_summaries(SampleRows& rows, size_t column) {
  const Rows all = std::exchange(rows.samples, {});
  const auto is_counted = [](const CsvRow* row) { return CsvTable::is_number(row->cells.front()); };
  auto tail = std::ranges::find_if_not(all, is_counted);
  if (column == 0 || tail - all.begin() <= all.end() - tail ||
      std::any_of(tail, all.end(), is_counted))
    tail = all.end();
  while (tail != all.begin() && label_of(**std::prev(tail))) --tail;
  if (tail == all.begin()) tail = all.end();  // They are all that there is.
  std::map<size_t, bool> is_numeric;
  for (auto row = all.begin(); row != all.end(); ++row) {
    const std::optional<size_t> label = label_of(**row);
    if (label && !is_numeric.contains(*label)) is_numeric[*label] = holds_numbers(all, *label);
    (row >= tail || (label && is_numeric[*label]) ? rows.summaries : rows.samples).push_back(*row);
  }
}

/// A row may leave off columns of text, such as a note.
void check_lengths(const Rows& rows, size_t column, size_t headings, const std::string& file) {
  size_t needed = headings;
  while (needed > 0 && !holds_numbers(rows, needed - 1)) --needed;
  for (const CsvRow* row : rows) {
    if (row->written >= needed || !CsvTable::is_number(row->cells[column])) continue;
    throw InputError(
        fmt::format("this row has fewer cells than the {} headings, so they could belong under any",
                    headings),
        "write a separator for each empty cell", {file, row->line});
  }
}

}  // namespace

bool is_summary_label(const std::string& text) {
  const std::string label = lowercase(text.substr(0, text.find_first_of(" :(")));
  return is_among(label, {"mean", "average", "avg", "median", "total", "sum", "std", "stdev",
                          "stddev", "min", "max", "summary", "overall"});
}

SampleRows sort_rows(const CsvTable& table, size_t column, const std::string& file) {
  SampleRows rows;
  bool has_numbers = false;
  const CsvRow* other_header = nullptr;
  for (const CsvRow& row : table.rows()) {
    const std::string& cell = row.cells[column];
    if (cell == table.header()[column]) {  // A script that appends repeats its headings.
      other_header = nullptr;
    } else if (has_numbers && is_new_header(row, column)) {
      other_header = &row;
    } else if (!cell.empty()) {
      rows.samples.push_back(&row);
      if (!CsvTable::is_number(cell)) continue;
      has_numbers = true;
      if (other_header == nullptr) continue;
      throw InputError("the headings change here", "write each table to a file of its own",
                       {file, other_header->line});
    }
  }
  separate_summaries(rows, column);
  std::erase_if(rows.summaries,
                [&](const CsvRow* row) { return !CsvTable::is_number(row->cells[column]); });
  check_lengths(rows.samples, column, table.header().size(), file);
  return rows;
}

}  // namespace trainmark
