#include "workload/script/learning.h"

#include <algorithm>

namespace trainmark {

void Learning::add(const JointStep& joint, const ScriptFacts& facts) {
  if (!start_) start_ = joint.front().ended;
  double loss = 0;
  for (const RankStep& step : joint) {
    const std::optional<double> samples = step.samples ? step.samples : step.fetched;
    counts_samples_ = counts_samples_ && samples > 0;
    samples_ += samples.value_or(0) / static_cast<double>(facts.ranks_per_batch.value_or(1));
    loss += step.loss.value_or(0) / static_cast<double>(joint.size());
  }
  if (!std::ranges::all_of(joint, &RankStep::updated)) return;
  not_finite_ = std::ranges::all_of(joint, &RankStep::is_finite) ? 0 : not_finite_ + 1;
  if (!std::ranges::all_of(joint, [](const RankStep& step) { return step.loss.has_value(); })) {
    return;
  }
  recorder_.add(
      {static_cast<double>(joint.front().number + 1), counts_samples_ ? samples_ : 0, loss});
  if (target_ && !reached_) smooth(loss, joint.front().ended);
}

void Learning::smooth(double loss, double now) {
  constexpr size_t kShortestWindow = 5;
  window_.push_back(loss);
  sum_ += loss;
  if (window_.size() > std::max(kShortestWindow, ++losses_ / 10)) {
    sum_ -= window_.front();
    window_.pop_front();
  }
  if (window_.size() < kShortestWindow) return;
  const double smoothed = sum_ / static_cast<double>(window_.size());
  lowest_ = std::min(lowest_.value_or(smoothed), smoothed);
  if (smoothed <= target_) reached_ = now - start_.value_or(now);
}

}  // namespace trainmark
