#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/attempt.h"

namespace trainmark {

/// What keeps a size from being chosen.
enum class Wall { none, memory, latency, failure };

/// What is known of one batch size.
struct BatchPoint {
  int64_t batch = 0;
  Wall wall = Wall::none;
  Notice reason;               ///< For the wall.
  bool tried = false;          ///< False where the wall is only predicted.
  std::vector<double> scores;  ///< One for each `ok` attempt; higher is better.
  size_t attempts = 0;
  size_t whole = 0;      ///< The `ok` ones that were not cut short.
  bool precise = false;  ///< One of them met the user's tolerance, or had the time to.
  std::optional<double> memory;
  std::optional<double> step;  ///< Seconds.
  Seconds cost{};              ///< Of its first attempt.

  [[nodiscard]] bool runs() const { return wall == Wall::none; }
  [[nodiscard]] double score() const;
};

/// By how much of the larger `score` exceeds `other`; negative where it falls short.
[[nodiscard]] double lead(double score, double other);

/// Throughput against batch size, as far as one search has measured it.
class BatchCurve {
 public:
  BatchCurve(double tolerance, std::optional<Seconds> max_latency)
      : tolerance_(tolerance), max_latency_(max_latency) {}

  void add(const Attempt& attempt);

  [[nodiscard]] const std::map<int64_t, BatchPoint>& points() const { return points_; }
  /// Those without a wall, smallest first.
  [[nodiscard]] std::vector<const BatchPoint*> running() const;
  [[nodiscard]] size_t sizes_tried() const;

  /// The highest score, or null if no size runs.
  [[nodiscard]] const BatchPoint* leader() const;
  /// The leader and what cannot be told from it, smallest first.
  [[nodiscard]] std::vector<const BatchPoint*> ties() const;
  /// The one of the ties with the least memory, or null if no size runs.
  [[nodiscard]] const BatchPoint* winner() const;

  /// The standard error of the lead of one point over another.
  [[nodiscard]] double error_between(const BatchPoint& one, const BatchPoint& other) const;
  /// Whether more attempts might well show `rival` to be as good as `best`.
  [[nodiscard]] bool is_close(const BatchPoint& best, const BatchPoint& rival) const;

  /// What `batch` would gain over `point`, which runs, by spreading a step's fixed cost over more
  /// samples. That cost is read off the smallest size, so noise in large ones hardly moves it.
  [[nodiscard]] std::optional<double> amortised_gain(const BatchPoint& point, int64_t batch) const;

  /// The standard deviation between attempts of one size, as a fraction.
  [[nodiscard]] double noise() const;
  [[nodiscard]] double tolerance() const { return tolerance_; }
  /// The least lead that is worth memory or a search.
  [[nodiscard]] double resolution() const { return tolerance_ / 3; }

 private:
  void add_measured(BatchPoint& point, const Attempt& attempt) const;

  double tolerance_;
  std::optional<Seconds> max_latency_;
  std::map<int64_t, BatchPoint> points_;
};

}  // namespace trainmark
