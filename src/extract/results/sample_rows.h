#pragma once

#include <string>
#include <vector>

#include "base/csv.h"

namespace trainmark {

/// The rows of a results table, sorted by what they hold.
struct SampleRows {
  std::vector<const CsvRow*> samples;
  std::vector<const CsvRow*> summaries;  ///< Such as a last row "mean".
};

/// "Total", "mean value", "Std:".
[[nodiscard]] bool is_summary_label(const std::string& text);

/// Repeated headings are in neither. Throws InputError, with its line, for a row whose cell in this
/// column may belong under another heading.
[[nodiscard]] SampleRows sort_rows(const CsvTable& table, size_t column, const std::string& file);

}  // namespace trainmark
