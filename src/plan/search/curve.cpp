#include "plan/search/curve.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "core/score.h"
#include "stats/summary.h"

namespace trainmark {
namespace {

/// What is assumed of the spread between attempts until repeats show it, and how firmly.
constexpr double kUsualNoise = 0.025;
constexpr double kUsualNoiseDegrees = 2;
constexpr double kCloseErrors = 1.5;

std::optional<double> latency_of(const Metrics& metrics) {
  for (const char* name : {"latency_p99_seconds", "latency_p50_seconds", "step_seconds"}) {
    if (const auto value = value_of(metrics, name)) return value;
  }
  return std::nullopt;
}

bool is_within(const Metric* metric, double tolerance) {
  return metric != nullptr && metric->value && metric->low && metric->high &&
         *metric->high - *metric->low <= 2 * tolerance * *metric->value;
}

}  // namespace

double BatchPoint::score() const { return mean(scores); }

double lead(double score, double other) {
  const double larger = std::max(std::abs(score), std::abs(other));
  return larger > 0 ? (score - other) / larger : 0;
}

void BatchCurve::add(const Attempt& attempt) {
  const int64_t batch = count_of(attempt.trial.parameters, "batch");
  BatchPoint& point = points_[batch];
  point.batch = batch;
  ++point.attempts;
  if (!point.tried) point.cost = attempt.seconds;
  point.tried |= attempt.action == Action::measure;
  if (attempt.outcome == Outcome::ok) {
    add_measured(point, attempt);
    return;
  }
  // One failure among good attempts rules a size out too: it would fail in training.
  point.wall = is_out_of_memory(attempt.outcome) ? Wall::memory : Wall::failure;
  point.reason = attempt.reason;
}

void BatchCurve::add_measured(BatchPoint& point, const Attempt& attempt) const {
  const std::optional<double> score = batch_score(attempt.metrics, attempt.trial);
  if (!score) {
    point.wall = Wall::failure;
    point.reason = {NoticeCode::metric_missing, "it gave no value to compare"};
    return;
  }
  const bool repeated = !point.scores.empty();
  // As in reports, an attempt that was cut short counts only until there is a whole one.
  if (point.whole == 0 && !attempt.cut_short) point.scores.clear();
  point.scores.push_back(*score);
  point.whole += attempt.cut_short ? 0 : 1;
  point.precise |=
      !attempt.cut_short &&
      (repeated || is_within(find_metric(attempt.metrics, "step_seconds"), tolerance_));
  point.memory = value_of(attempt.metrics, "peak_memory_bytes");
  point.step = value_of(attempt.metrics, "step_seconds");

  const std::optional<double> latency = latency_of(attempt.metrics);
  if (max_latency_ && latency && *latency > max_latency_->count()) {
    point.wall = Wall::latency;
    point.reason = {NoticeCode::out_of_bounds,
                    fmt::format("{}, above --max-latency {}", format_duration(Seconds(*latency)),
                                format_duration(*max_latency_))};
  }
}

std::vector<const BatchPoint*> BatchCurve::running() const {
  std::vector<const BatchPoint*> found;
  for (const auto& [batch, point] : points_) {
    if (point.runs()) found.push_back(&point);
  }
  return found;
}

size_t BatchCurve::sizes_tried() const {
  return std::count_if(points_.begin(), points_.end(),
                       [](const auto& entry) { return entry.second.tried; });
}

const BatchPoint* BatchCurve::leader() const {
  const BatchPoint* best = nullptr;
  for (const BatchPoint* point : running()) {
    if (best == nullptr || point->score() > best->score()) best = point;
  }
  return best;
}

std::vector<const BatchPoint*> BatchCurve::ties() const {
  const BatchPoint* best = leader();
  std::vector<const BatchPoint*> found = running();
  std::erase_if(found, [&](const BatchPoint* point) {
    const double margin = std::clamp(error_between(*best, *point) / 2, resolution(), tolerance_);
    return lead(best->score(), point->score()) > margin;
  });
  return found;
}

const BatchPoint* BatchCurve::winner() const {
  const BatchPoint* chosen = nullptr;
  for (const BatchPoint* point : ties()) {
    if (chosen == nullptr ||
        (point->memory && chosen->memory && *point->memory < *chosen->memory)) {
      chosen = point;
    }
  }
  return chosen;
}

std::optional<double> BatchCurve::amortised_gain(const BatchPoint& point, int64_t batch) const {
  const BatchPoint& least = *running().front();
  if (&least == &point || least.score() <= 0 || leader()->score() <= 0) return std::nullopt;
  const auto size = [](int64_t count) { return static_cast<double>(count); };
  const double fixed = size(least.batch) * (1 / least.score() - 1 / leader()->score());
  return fixed * point.score() * (1 / size(point.batch) - 1 / size(batch));
}

double BatchCurve::noise() const {
  double squares = kUsualNoiseDegrees * kUsualNoise * kUsualNoise;
  double degrees = kUsualNoiseDegrees;
  for (const BatchPoint* point : running()) {
    const double score = point->score();
    if (score == 0) continue;
    const auto own = static_cast<double>(point->scores.size() - 1);
    squares += own * variance(point->scores) / (score * score);
    degrees += own;
  }
  return std::sqrt(squares / degrees);
}

double BatchCurve::error_between(const BatchPoint& one, const BatchPoint& other) const {
  return noise() * std::sqrt(1 / static_cast<double>(one.scores.size()) +
                             1 / static_cast<double>(other.scores.size()));
}

bool BatchCurve::is_close(const BatchPoint& best, const BatchPoint& rival) const {
  return lead(best.score(), rival.score()) <
         resolution() + kCloseErrors * error_between(best, rival);
}

}  // namespace trainmark
