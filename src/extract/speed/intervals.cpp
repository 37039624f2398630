#include "extract/speed/intervals.h"

#include <algorithm>
#include <cmath>

namespace trainmark {

void Intervals::pass(const Mark& mark) {
  // A new epoch or a resume starts the counter or the clock anew.
  const bool goes_on = latest_ && mark.count > latest_->count &&
                       mark.seconds + mark.rounding >= latest_->seconds - latest_->rounding;
  latest_ = mark;
  if (!start_ || !goes_on) {
    start_ = mark;
    return;
  }
  const double seconds = mark.seconds - start_->seconds;
  const double pace = seconds / (mark.count - start_->count);
  if (!std::isnormal(pace) || pace < 0) return;
  if (seconds >= length_ * std::max(mark.rounding, start_->rounding)) {
    paces_.add(pace);
    start_ = mark;
  } else if (seconds > longest_rough_seconds_ && seconds > least_length_ * mark.rounding) {
    longest_rough_seconds_ = seconds;
    longest_rough_ = pace;
  }
}

Samples Intervals::close() {
  if (paces_.size() == 0 && longest_rough_) paces_.add(*longest_rough_);
  return std::move(paces_);
}

}  // namespace trainmark
