#include "plan/search/curve.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/text.h"
#include "core/score.h"
#include "stats/summary.h"

namespace trainmark {
namespace {

/// What is assumed of the spread between attempts until repeats show it, and how firmly.
constexpr double kUsualNoise = 0.025;
constexpr double kUsualNoiseOnCpu = 0.08;
constexpr double kUsualNoiseDegrees = 2;
constexpr double kCloseErrors = 2.5;

std::optional<double> latency_of(const Metrics& metrics) {
  for (const char* name : {"latency_p99_seconds", "latency_p50_seconds", "step_seconds"}) {
    if (const auto value = value_of(metrics, name)) return value;
  }
  return std::nullopt;
}

}  // namespace

double lead(double score, double other) {
  const double larger = std::max(std::abs(score), std::abs(other));
  return larger > 0 ? (score - other) / larger : 0;
}

void BatchCurve::add(const Attempt& attempt) {
  if (attempt.action != Action::match) add_single(attempt);
  for (const RoundOfTurns& round : attempt.rounds) turns_.add(round);
  set_scores();
  set_standings();
}

void BatchCurve::add_single(const Attempt& attempt) {
  const int64_t batch = count_of(attempt.trial.parameters, "batch");
  BatchPoint& point = points_[batch];
  point.batch = batch;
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

void BatchCurve::add_measured(BatchPoint& point, const Attempt& attempt) {
  const std::optional<double> score = batch_score(attempt.metrics, attempt.trial);
  if (!score) {
    point.wall = Wall::failure;
    point.reason = {NoticeCode::metric_missing, "it gave no value to compare"};
    return;
  }
  if (!attempt.rivals.empty()) turns_.add(attempt.rivals, point.batch, *score);
  // As in reports, an attempt that was cut short counts only until there is a whole one.
  if (point.whole == 0 && !attempt.cut_short) point.scores.clear();
  point.scores.push_back(*score);
  point.whole += attempt.cut_short ? 0 : 1;
  point.disturbed = std::ranges::any_of(attempt.warnings, tells_of_neighbours);
  point.metrics = attempt.metrics;
  const std::optional<Seconds>& limit = settings_.max_latency;
  const std::optional<double> latency = latency_of(attempt.metrics);
  if (limit && latency && *latency > limit->count()) {
    point.wall = Wall::latency;
    point.reason = {NoticeCode::out_of_bounds,
                    fmt::format("{}, above --max-latency {}", format_duration(Seconds(*latency)),
                                format_duration(*limit))};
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
    if (best == nullptr || point->score > best->score) best = point;
  }
  return best;
}

/// Sizes that have taken turns keep their common level, and stand to each other as the turns say.
void BatchCurve::set_scores() {
  Rivals field;
  for (auto& [batch, point] : points_) {
    point.score = point.scores.empty() ? 0 : mean(point.scores);
    if (point.runs() && point.score > 0) field.push_back(batch);
  }
  const std::map<Rival, double> levels = turns_.levels(field);
  double common = 0;
  for (const auto& [batch, level] : levels) {
    common += (std::log(points_[batch].score) - level) / static_cast<double>(levels.size());
  }
  for (const auto& [batch, level] : levels) points_[batch].score = std::exp(common + level);
}

void BatchCurve::set_standings() {
  const BatchPoint* best = leader();
  if (best == nullptr) return standings_.reset();
  // The next best always takes turns. A large lead may be one lucky attempt, and until a size is
  // measured again the noise is only assumed.
  const BatchPoint* second = nullptr;
  for (const BatchPoint* point : running()) {
    if (point != best && point->score > (second != nullptr ? second->score : 0)) second = point;
  }
  Rivals field;
  for (const BatchPoint* point : running()) {
    if (point == second || point->disturbed || turns_.rounds_of(point->batch) > 0 ||
        is_close(*best, *point)) {
      field.push_back(point->batch);
    }
  }
  standings_ = turns_.standings(field, best->batch, tolerance());
}

const BatchPoint* BatchCurve::winner() const {
  return standings_ ? &points_.at(standings_->choice) : nullptr;
}

double BatchCurve::noise() const {
  double squares = kUsualNoiseDegrees * std::pow(on_cpu_ ? kUsualNoiseOnCpu : kUsualNoise, 2);
  double degrees = kUsualNoiseDegrees;
  for (const BatchPoint* point : running()) {
    if (point->score == 0) continue;
    const auto own = static_cast<double>(point->scores.size() - 1);
    squares += own * variance(point->scores) / (point->score * point->score);
    degrees += own;
  }
  return std::sqrt(squares / degrees);
}

bool BatchCurve::is_close(const BatchPoint& best, const BatchPoint& rival) const {
  return lead(best.score, rival.score) < kCloseErrors * std::numbers::sqrt2 * noise();
}

}  // namespace trainmark
