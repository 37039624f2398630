#pragma once

#include <cstdint>
#include <vector>

namespace trainmark {

/// The mean loss of the steps after the point before, up to and with `step`.
struct LossPoint {
  double step = 0;     ///< From 1. In a log without a counter, the number of the line with a loss.
  double samples = 0;  ///< Trained on so far; 0 where that is not known.
  double loss = 0;
};

using LossCurve = std::vector<LossPoint>;

/// Collects a curve in bounded memory: whenever it has too many points, it joins them in pairs.
class LossRecorder {
 public:
  /// Passes over a loss that is not finite.
  void add(const LossPoint& point);
  [[nodiscard]] const LossCurve& curve() const { return curve_; }

 private:
  LossCurve curve_;
  int64_t stride_ = 1;
  int64_t in_last_ = 0;  ///< How many of its `stride_` losses the last point has, if not all.
};

}  // namespace trainmark
