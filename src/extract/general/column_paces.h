#pragma once

#include <algorithm>
#include <cmath>

#include "extract/general/table_clock.h"

namespace trainmark {

/// A column of rates or times, as the seconds for one unit of work.
struct Paces {
  std::vector<size_t> rows;
  std::vector<double> seconds;
  std::vector<double> roundings;
  std::vector<double> as_rates;  ///< Exactly as printed, where it is a rate a second.

  void add(size_t row, const StepTable::Column& column) {
    const auto [value, rounding] = column.cells[row];
    const double unit = seconds_per_unit(column);
    const double pace = column.role == Role::rate ? unit / value : unit * value;
    if (!column.has(row) || !std::isnormal(pace) || !std::isnormal(1 / pace)) return;
    rows.push_back(row);
    seconds.push_back(pace);
    roundings.push_back(pace * rounding / value);
    as_rates.push_back(column.role == Role::rate ? value / unit : 1 / pace);
  }
  [[nodiscard]] double level() const { return usual(seconds); }
  /// Python drops the last zeros of a number, so one line with enough digits will do.
  [[nodiscard]] bool is_coarse() const { return std::ranges::min(roundings) > 0.03 * level(); }
  void scale(double factor) {
    for (double& pace : seconds) pace *= factor;
    for (double& rounding : roundings) rounding *= factor;
  }
};

[[nodiscard]] inline Paces paces_in(const StepTable::Column& column) {
  Paces paces;
  for (size_t row = 0; row < column.cells.size(); ++row) paces.add(row, column);
  return paces;
}

}  // namespace trainmark
