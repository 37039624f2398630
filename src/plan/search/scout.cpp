#include "plan/search/scout.h"

#include <algorithm>
#include <cmath>

namespace trainmark {
namespace {

/// Doubling would spend ten of the twelve sizes on reaching 512.
constexpr int64_t kStride = 4;
/// On a CPU large sizes are slow to try, so it only doubles once no more than this can be gained.
constexpr double kSteepOnCpu = 0.2;
constexpr size_t kMostSizes = 12;
constexpr int64_t kMostSizesReach = 1024;

/// Live tensors are predicted to a few per cent; the reserve on top of them is an estimate.
constexpr double kPeakDoubt = 1.05;
constexpr double kReserveDoubt = 1.15;

constexpr double kLeastProspect = 1e-9;

struct Prospect {
  int64_t batch = 0;
  double gain = 0;  ///< Over the leader, at best, and less what is not worth a try.
};

size_t most_sizes(const BatchCurve& curve) {
  size_t most = kMostSizes;
  for (int64_t reach = kMostSizesReach; reach < curve.points().rbegin()->first; reach *= kStride) {
    most += 2;
  }
  return most;
}

/// The point that gives the slope at `point`: far enough below it that noise does not.
const BatchPoint* anchor_of(const BatchCurve& curve, const BatchPoint& point) {
  const BatchPoint* anchor = nullptr;
  for (const BatchPoint* other : curve.running()) {
    if (other->batch >= point.batch) break;
    if (anchor == nullptr || other->batch * 2 <= point.batch) anchor = other;
  }
  return anchor != nullptr && anchor->score > 0 && point.score > 0 ? anchor : nullptr;
}

/// The score at `batch` if a step goes on costing a fixed time plus a time for each sample.
double extrapolate(const BatchPoint& anchor, const BatchPoint& point, int64_t batch) {
  const auto inverse = [](int64_t size) { return 1 / static_cast<double>(size); };
  const double fixed =
      (1 / anchor.score - 1 / point.score) / (inverse(anchor.batch) - inverse(point.batch));
  const double per_sample = 1 / point.score - fixed * (inverse(point.batch) - inverse(batch));
  return 1 / std::max(per_sample, inverse(batch) / (inverse(point.batch) * point.score));
}

class Scout {
 public:
  Scout(const BatchCurve& curve, const BatchSizes& sizes, const BatchLimits& limits)
      : curve_(curve), sizes_(sizes), limits_(limits), best_(curve.leader()) {}

  [[nodiscard]] std::optional<int64_t> next() const {
    if (best_ == nullptr) return rescue();
    const BatchPoint& last = curve_.points().rbegin()->second;
    if (curve_.sizes_tried() < most_sizes(curve_)) {
      // Brackets first: what lies above decides which gaps matter.
      if (const auto up = climb(last, limits_.possible)) return up;
      if (const auto down = descend()) return down;
      if (const auto inside = best_gap()) return inside;
    }
    const auto beyond = sizes_.above(std::max(last.batch, limits_.possible));
    return last.batch >= limits_.expected && climb(last, sizes_.largest()) ? beyond : std::nullopt;
  }

 private:
  /// Nothing has run yet.
  [[nodiscard]] std::optional<int64_t> rescue() const {
    const BatchPoint& lowest = curve_.points().begin()->second;
    if (lowest.batch > 1) return lowest.wall == Wall::failure ? 1 : stride_down(lowest.batch);
    // Batch normalisation cannot train on one sample.
    const bool needs_two = lowest.reason.code == NoticeCode::batch_of_one;
    return needs_two && curve_.points().size() == 1 ? sizes_.above(1) : std::nullopt;
  }

  [[nodiscard]] int64_t stride_down(int64_t batch) const {
    return std::max<int64_t>(1, sizes_.at_most(batch / kStride));
  }

  /// What the stride to this point gained; all, for the first.
  [[nodiscard]] double gain_of(const BatchPoint& point) const {
    const BatchPoint* anchor = anchor_of(curve_, point);
    return anchor != nullptr ? lead(point.score, anchor->score) : 1;
  }

  /// A larger batch gains on a CPU by sharing out a step's fixed cost, which is at most the whole
  /// step of the smallest batch. Unlike the gain of a stride, this bound is not lost in noise.
  [[nodiscard]] double most_gain_beyond(const BatchPoint& point) const {
    const auto step_of = [](const BatchPoint& each) {
      return static_cast<double>(each.batch) / each.score;
    };
    return curve_.on_cpu() ? step_of(*curve_.running().front()) / step_of(point) : HUGE_VAL;
  }

  [[nodiscard]] bool is_worth_climbing(const BatchPoint& last) const {
    if (most_gain_beyond(last) < curve_.tolerance()) return false;
    if (gain_of(last) > curve_.tolerance()) return true;
    return curve_.is_close(*best_, last) && gain_of(*anchor_of(curve_, last)) > curve_.tolerance();
  }

  [[nodiscard]] std::optional<int64_t> climb(const BatchPoint& last, int64_t ceiling) const {
    const auto least = sizes_.above(last.batch);
    if (!last.runs() || !least || *least > ceiling || !is_worth_climbing(last)) return std::nullopt;
    const int64_t stride = most_gain_beyond(last) < kSteepOnCpu ? 2 : kStride;
    if (last.batch < limits_.expected) ceiling = std::min(ceiling, limits_.expected);
    return std::max(*least, sizes_.at_most(std::min(last.batch * stride, ceiling)));
  }

  /// A search that started high may have started past the best.
  [[nodiscard]] std::optional<int64_t> descend() const {
    const BatchPoint& lowest = curve_.points().begin()->second;
    if (lowest.batch == 1 || !lowest.runs() || !curve_.is_close(*best_, lowest))
      return std::nullopt;
    return stride_down(lowest.batch);
  }

  [[nodiscard]] std::optional<int64_t> best_gap() const {
    Prospect best;
    const BatchPoint* low = nullptr;
    for (const auto& [batch, high] : curve_.points()) {
      if (low != nullptr && low->runs()) {
        const Prospect prospect = prospect_between(*low, high);
        if (prospect.batch > 0 && prospect.gain > best.gain) best = prospect;
      }
      low = &high;
    }
    return best.batch > 0 ? std::optional(best.batch) : std::nullopt;
  }

  [[nodiscard]] Prospect prospect_between(const BatchPoint& low, const BatchPoint& high) const {
    int64_t batch = sizes_.between(low.batch, high.batch).value_or(0);
    // If both ran, a size between such near ones can gain little more than noise.
    if (batch == 0 || !high.tried || (high.runs() && 4 * high.batch <= 5 * low.batch)) return {};
    if (high.wall == Wall::memory && high.batch == limits_.expected &&
        high.batch < sizes_.largest()) {
      batch = std::max(batch, sizes_.at_most(high.batch * 7 / 8));  // A forecast misses narrowly.
    }
    const int64_t top = sizes_.at_most(high.batch - 1);
    const BatchPoint* anchor = anchor_of(curve_, low);
    // Without a slope, speed may still grow with the batch, but only up to a wall is that likely.
    const double hope = anchor != nullptr ? extrapolate(*anchor, low, top)
                        : high.runs()     ? low.score
                                          : low.score * static_cast<double>(top);
    const double least = high.runs() ? curve_.noise() : curve_.tolerance() / 3;
    const double gain = lead(hope, best_->score) - least;
    const bool is_wide = (&low == best_ || &high == best_) && high.batch > 2 * low.batch;
    return {batch, is_wide ? std::max(gain, kLeastProspect) : gain};
  }

  const BatchCurve& curve_;
  const BatchSizes& sizes_;
  const BatchLimits& limits_;
  const BatchPoint* best_;
};

}  // namespace

BatchLimits batch_limits(const Forecast& forecast, const BatchSizes& sizes) {
  const auto is_possible = [&](int64_t batch) {
    return forecast.peak(batch).value() <= kPeakDoubt * forecast.capacity.value() &&
           forecast.needed(batch).value() <= kReserveDoubt * forecast.capacity.value();
  };
  int64_t possible = 0;
  for (int64_t stride = int64_t{1} << 30U; stride > 0; stride /= 2) {
    if (possible + stride <= sizes.largest() && is_possible(possible + stride)) possible += stride;
  }
  return {.expected = sizes.at_most(std::min(possible, forecast.largest_batch())),
          .possible = sizes.at_most(possible)};
}

std::optional<int64_t> next_size(const BatchCurve& curve, const BatchSizes& sizes,
                                 const BatchLimits& limits, int64_t first) {
  if (curve.points().empty()) return first;
  return Scout(curve, sizes, limits).next();
}

}  // namespace trainmark
