#pragma once

#include <deque>
#include <optional>

#include "core/loss_curve.h"
#include "workload/script/observed_step.h"

namespace trainmark {

/// Follows the loss of every step of a script, also of those whose time is not measured.
class Learning {
 public:
  explicit Learning(std::optional<double> target = std::nullopt) : target_(target) {}

  void add(const JointStep& joint, const ScriptFacts& facts);

  [[nodiscard]] const LossCurve& curve() const { return recorder_.curve(); }
  [[nodiscard]] const std::optional<double>& target() const { return target_; }
  /// From the end of the first step until the smoothed loss was at the target. That is the mean of
  /// the last tenth of the steps, so it lags by the same share of the time at any batch size.
  [[nodiscard]] const std::optional<double>& seconds_to_target() const { return reached_; }
  /// The lowest smoothed loss so far.
  [[nodiscard]] const std::optional<double>& lowest() const { return lowest_; }
  [[nodiscard]] size_t not_finite_in_a_row() const { return not_finite_; }

 private:
  void smooth(double loss, double now);

  std::optional<double> target_;
  LossRecorder recorder_;
  double samples_ = 0;
  bool counts_samples_ = true;
  std::optional<double> start_;
  std::deque<double> window_;
  double sum_ = 0;  ///< Of the window.
  size_t losses_ = 0;
  size_t not_finite_ = 0;
  std::optional<double> lowest_;
  std::optional<double> reached_;
};

}  // namespace trainmark
