#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trainmark {

struct CsvRow {
  int line = 0;                    ///< Where it starts in the file.
  std::vector<std::string> cells;  ///< Trimmed, and as many as the header has.
  size_t written = 0;              ///< How many of them the file has.
};

/// A table as people and spreadsheets save it: with commas, semicolons or tabs, title rows above
/// the header, empty rows, and decimal points or commas.
class CsvTable {
 public:
  /// Takes text that has been through `decode_text`. Throws InputError with the place in `file`.
  CsvTable(std::string_view text, std::string file);

  /// Empty for a file without a filled row.
  [[nodiscard]] const std::vector<std::string>& header() const { return header_; }
  [[nodiscard]] const std::vector<CsvRow>& rows() const { return rows_; }

  /// The column with this heading, or else with it in another letter case. Throws InputError if
  /// two have it.
  [[nodiscard]] std::optional<size_t> column(std::string_view heading) const;

  /// Whether a cell reads as a number, with either decimal mark.
  [[nodiscard]] static bool is_number(const std::string& cell);

  /// Nothing for a cell that is no number; "nan" and "inf" are numbers. Throws InputError where a
  /// mark could stand for thousands or for decimals, as in 1.234 beside decimal commas.
  [[nodiscard]] std::optional<double> number(const CsvRow& row, size_t column) const;

 private:
  std::string file_;
  char separator_ = ',';
  std::vector<std::string> header_;
  std::vector<CsvRow> rows_;
  bool has_decimal_comma_ = false;
  bool has_decimal_point_ = false;
};

}  // namespace trainmark
