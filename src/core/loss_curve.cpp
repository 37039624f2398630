#include "core/loss_curve.h"

#include <cmath>

namespace trainmark {

void LossRecorder::add(const LossPoint& point) {
  constexpr size_t kMostPoints = 256;
  if (!std::isfinite(point.loss)) return;
  if (in_last_ == 0 && curve_.size() == kMostPoints) {
    for (size_t at = 0; at < kMostPoints / 2; ++at) {
      const double loss = (curve_[2 * at].loss + curve_[2 * at + 1].loss) / 2;
      curve_[at] = {curve_[2 * at + 1].step, curve_[2 * at + 1].samples, loss};
    }
    curve_.resize(kMostPoints / 2);
    stride_ *= 2;
  }
  if (in_last_ == 0) curve_.emplace_back();
  const double before = curve_.back().loss;
  curve_.back() = {point.step, point.samples,
                   before + (point.loss - before) / static_cast<double>(in_last_ + 1)};
  in_last_ = (in_last_ + 1) % stride_;
}

}  // namespace trainmark
