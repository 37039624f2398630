#pragma once

#include <optional>

#include "extract/samples.h"

namespace trainmark {

/// Turns marks of how much had been done by when into the time for one unit of work. Neighbouring
/// marks can differ by little more than their last digit, so an interval grows until rounding
/// matters little.
class Intervals {
 public:
  struct Mark {
    double count = 0;
    double seconds = 0;
    double rounding = 0;  ///< How far `seconds` may be off.
  };

  /// An interval is `length` times what rounding may have added at one end. Where none gets that
  /// long, the longest counts if it is over `least_length` times.
  explicit Intervals(double length = 50, double least_length = 10)
      : length_(length), least_length_(least_length) {}

  void pass(const Mark& mark);
  [[nodiscard]] const std::optional<Mark>& latest() const { return latest_; }

  /// Call once, after the last mark.
  [[nodiscard]] Samples close();

 private:
  double length_;
  double least_length_;
  Samples paces_;
  std::optional<Mark> start_;  ///< Of the interval that is not yet long enough.
  std::optional<Mark> latest_;
  std::optional<double> longest_rough_;  ///< The pace of the longest one that never was.
  double longest_rough_seconds_ = 0;
};

}  // namespace trainmark
