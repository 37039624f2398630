#include "extract/results/sample_rows.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace trainmark {
namespace {

/// A word, and not one that stands for a missing number.
bool is_word(const std::string& cell) {
  return !cell.empty() && !cell.starts_with('#') && !CsvTable::is_number(cell) &&
         !is_among(lowercase(cell), {"n/a", "na", "none", "null", "-", "--", "?"});
}

/// Whether a row without numbers, below some with them, heads another table.
bool is_new_header(const CsvRow& row, const CsvRow& above, const std::vector<std::string>& header) {
  if (std::ranges::any_of(row.cells, CsvTable::is_number)) return false;
  std::set<std::string> words;
  for (size_t column = 0; column < header.size(); ++column) {
    const std::string& cell = row.cells[column];
    if (!is_word(cell) || !CsvTable::is_number(above.cells[column])) continue;
    if (std::ranges::count(header, cell) > 0) return true;
    words.insert(cell);
  }
  return words.size() > 1;
}

bool is_labelled_as_summary(const CsvRow& row) {
  const auto first =
      std::ranges::find_if(row.cells, [](const auto& cell) { return !cell.empty(); });
  return is_among(replace_all(lowercase(*first), ":", ""),
                  {"mean", "average", "avg", "median", "total", "sum", "std", "stdev", "stddev",
                   "min", "max", "summary", "overall"});
}

/// Takes the summaries out of the samples. They have a label that says so, or stand last and lack
/// the count that the other rows begin with.
void separate_summaries(SampleRows& rows, size_t column) {
  std::vector<const CsvRow*>& samples = rows.samples;
  const auto is_counted = [](const CsvRow* row) { return CsvTable::is_number(row->cells.front()); };
  const auto end_of_count = std::ranges::find_if_not(samples, is_counted);
  const bool has_tail = column > 0 &&
                        end_of_count - samples.begin() > samples.end() - end_of_count &&
                        std::none_of(end_of_count, samples.end(), is_counted);
  const auto summaries =
      has_tail && end_of_count != samples.end()
          ? end_of_count
          : std::stable_partition(samples.begin(), samples.end(),
                                  [](const CsvRow* row) { return !is_labelled_as_summary(*row); });
  if (summaries == samples.begin()) return;  // They are all that there is.
  rows.summaries.assign(summaries, samples.end());
  samples.erase(summaries, samples.end());
}

}  // namespace

SampleRows sort_rows(const CsvTable& table, size_t column, const std::string& file) {
  SampleRows rows;
  const CsvRow* above = nullptr;  // The last with a number.
  const CsvRow* other_header = nullptr;
  for (const CsvRow& row : table.rows()) {
    if (row.cells == table.header()) {  // A script that appends repeats its headings.
      other_header = nullptr;
    } else if (above != nullptr && is_new_header(row, *above, table.header())) {
      other_header = &row;
    } else if (!row.cells[column].empty()) {
      rows.samples.push_back(&row);
      if (!CsvTable::is_number(row.cells[column])) continue;
      above = &row;
      if (other_header == nullptr || other_header->cells[column] == table.header()[column])
        continue;
      throw InputError("the headings change here", "write each table to a file of its own",
                       {file, other_header->line});
    }
  }
  separate_summaries(rows, column);
  std::erase_if(rows.summaries,
                [&](const CsvRow* row) { return !CsvTable::is_number(row->cells[column]); });
  for (const CsvRow* row : rows.samples) {
    if (!row->is_short || !CsvTable::is_number(row->cells[column])) continue;
    throw InputError(
        fmt::format("this row has fewer cells than the {} headings, so they could belong under any",
                    table.header().size()),
        "write a separator for each empty cell", {file, row->line});
  }
  return rows;
}

}  // namespace trainmark
