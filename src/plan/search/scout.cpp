#include "plan/search/scout.h"

#include <algorithm>
#include <cmath>

namespace trainmark {
namespace {

/// Doubling would spend ten of the twelve sizes on reaching 512.
constexpr int64_t kStride = 4;
constexpr size_t kMostSizes = 12;
constexpr int64_t kMostSizesReach = 1024;

/// Live tensors are predicted to a few per cent; the reserve on top of them is an estimate.
constexpr double kPeakDoubt = 1.05;
constexpr double kReserveDoubt = 1.15;

struct Prospect {
  int64_t batch = 0;
  double gain = 0;  ///< Over the leader, at best, and less what noise could explain.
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
  return anchor != nullptr && anchor->score() > 0 && point.score() > 0 ? anchor : nullptr;
}

/// The score at `batch` if a step goes on costing a fixed time plus a time for each sample.
double extrapolate(const BatchPoint& anchor, const BatchPoint& point, int64_t batch) {
  const auto inverse = [](int64_t size) { return 1 / static_cast<double>(size); };
  const double fixed =
      (1 / anchor.score() - 1 / point.score()) / (inverse(anchor.batch) - inverse(point.batch));
  const double per_sample = 1 / point.score() - fixed * (inverse(point.batch) - inverse(batch));
  return 1 / std::max(per_sample, inverse(batch) / (inverse(point.batch) * point.score()));
}

/// The same for a curve that flattens more slowly: a power law of half the slope so far.
double extrapolate_boldly(const BatchPoint& anchor, const BatchPoint& point, int64_t batch) {
  const auto span = [](int64_t from, int64_t to) {
    return std::log(static_cast<double>(to) / static_cast<double>(from));
  };
  const double slope = std::log(point.score() / anchor.score()) / span(anchor.batch, point.batch);
  return std::max(extrapolate(anchor, point, batch),
                  point.score() * std::exp(slope / 2 * span(point.batch, batch)));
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

  [[nodiscard]] bool promises(const BatchPoint& point, int64_t batch) const {
    return gain_at(point, batch) > 0;
  }

  /// On a CPU a step takes longer with every sample, so large sizes cost the most to try and have
  /// the least to give.
  [[nodiscard]] bool is_spent(const BatchPoint& point, int64_t batch) const {
    return limits_.on_cpu && curve_.amortised_gain(point, batch).value_or(1) < curve_.tolerance();
  }

  /// What `batch` might gain over the leader, seen from a point below it.
  [[nodiscard]] double gain_at(const BatchPoint& point, int64_t batch) const {
    if (is_spent(point, batch)) return 0;
    const BatchPoint* anchor = anchor_of(curve_, point);
    if (anchor == nullptr) return curve_.is_close(*best_, point) ? 1 : 0;
    return lead(extrapolate_boldly(*anchor, point, batch), best_->score()) - curve_.resolution();
  }

  [[nodiscard]] std::optional<int64_t> climb(const BatchPoint& last, int64_t ceiling) const {
    const auto least = sizes_.above(last.batch);
    if (!last.runs() || !least || *least > ceiling) return std::nullopt;
    int64_t batch = std::max(*least, sizes_.at_most(std::min(last.batch * kStride, ceiling)));
    if (!promises(last, batch)) return std::nullopt;
    if (last.batch < limits_.expected && limits_.expected < batch &&
        promises(last, limits_.expected)) {
      batch = limits_.expected;
    }
    return batch;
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
        const Prospect prospect = high.runs() ? between_points(*low, high) : below_wall(*low, high);
        if (prospect.batch > 0 && prospect.gain > best.gain) best = prospect;
      }
      low = &high;
    }
    return best.batch > 0 ? std::optional(best.batch) : std::nullopt;
  }

  [[nodiscard]] Prospect below_wall(const BatchPoint& low, const BatchPoint& wall) const {
    int64_t batch = sizes_.between(low.batch, wall.batch).value_or(0);
    if (batch == 0 || !wall.tried) return {};
    if (wall.wall == Wall::memory && wall.batch == limits_.expected &&
        wall.batch < sizes_.largest()) {
      // A forecast that misses, misses narrowly.
      batch = std::max(batch, sizes_.at_most(wall.batch * 7 / 8));
    }
    return {batch, gain_at(low, sizes_.at_most(wall.batch - 1))};
  }

  /// A peak or a cliff hides here if `high` falls short of what the curve below it promised.
  [[nodiscard]] Prospect between_points(const BatchPoint& low, const BatchPoint& high) const {
    const int64_t batch = sizes_.between(low.batch, high.batch).value_or(0);
    // Both ran, so a size between such near ones can gain little more than noise.
    if (batch == 0 || 4 * high.batch <= 5 * low.batch || is_spent(low, high.batch)) return {};
    const BatchPoint* anchor = anchor_of(curve_, low);
    if (anchor == nullptr) {
      const bool beside_best = curve_.is_close(*best_, low) || curve_.is_close(*best_, high);
      return {batch, beside_best && high.batch > 2 * low.batch ? curve_.noise() : 0};
    }
    // Two near sizes that score the same lie on a plateau, whatever the slope below promised.
    if (2 * high.batch <= 3 * low.batch &&
        std::abs(lead(low.score(), high.score())) < curve_.resolution())
      return {};
    const double hope = extrapolate(*anchor, low, sizes_.at_most(high.batch - 1));
    const double gain = lead(hope, best_->score()) - curve_.resolution();
    if (lead(hope, high.score()) > 3 * curve_.noise()) return {batch, gain};
    // A gentle peak leaves no such trace, so the leader's wide gaps are halved all the same.
    const bool beside_leader = &low == best_ || &high == best_;
    return {batch, beside_leader && high.batch > 2 * low.batch ? gain : 0};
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
