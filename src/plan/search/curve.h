#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/attempt.h"
#include "core/suite.h"
#include "stats/turns.h"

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
  /// The mean of those. For a size that has taken turns, its ratio to the others sets it.
  double score = 0;
  size_t whole = 0;        ///< The `ok` attempts that were not cut short.
  bool disturbed = false;  ///< Other processes were in its way.
  Metrics metrics;         ///< Of its last `ok` attempt.
  Seconds cost{};          ///< Of its first attempt.

  [[nodiscard]] bool runs() const { return wall == Wall::none; }
};

/// By how much of the larger `score` exceeds `other`; negative where it falls short.
[[nodiscard]] double lead(double score, double other);

/// Throughput against batch size, as far as one search has measured it.
class BatchCurve {
 public:
  /// The settings must outlive it.
  BatchCurve(const Settings& settings, bool on_cpu) : settings_(settings), on_cpu_(on_cpu) {}

  /// Takes an attempt of one size, or a match.
  void add(const Attempt& attempt);

  [[nodiscard]] const std::map<int64_t, BatchPoint>& points() const { return points_; }
  /// Those without a wall, smallest first.
  [[nodiscard]] std::vector<const BatchPoint*> running() const;
  [[nodiscard]] size_t sizes_tried() const;
  [[nodiscard]] const Turns& turns() const { return turns_; }

  /// The highest score, or null if no size runs.
  [[nodiscard]] const BatchPoint* leader() const;
  /// Whether the noise of single attempts could explain that `rival` trails `best`.
  [[nodiscard]] bool is_close(const BatchPoint& best, const BatchPoint& rival) const;
  /// The choice among the sizes that are close to the leader; nothing if no size runs.
  [[nodiscard]] const std::optional<Standings>& standings() const { return standings_; }
  /// That choice, or null.
  [[nodiscard]] const BatchPoint* winner() const;

  /// The standard deviation between attempts of one size, as a fraction.
  [[nodiscard]] double noise() const;
  [[nodiscard]] double tolerance() const { return settings_.tolerance; }
  /// Whether the search is of a model on a CPU.
  [[nodiscard]] bool on_cpu() const { return on_cpu_; }

 private:
  void add_single(const Attempt& attempt);
  void add_measured(BatchPoint& point, const Attempt& attempt);
  void set_scores();
  void set_standings();

  const Settings& settings_;
  bool on_cpu_;
  std::map<int64_t, BatchPoint> points_;
  Turns turns_;
  std::optional<Standings> standings_;
};

}  // namespace trainmark
