#include "stats/turns.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "stats/student.h"
#include "stats/summary.h"

namespace trainmark {
namespace {

constexpr double kTailOfAVerdict = 0.005;
constexpr size_t kFewestForAVerdict = 3;
constexpr size_t kFewestForAChoice = 2;
constexpr size_t kFewestToTrim = 8;
constexpr double kMostRoundsAdvised = 10'000;

/// A trimmed mean, with Yuen's variance.
struct TrimmedMean {
  double mean = 0;
  double variance = 0;  ///< Of the mean, times the number of values.
  double degrees = 0;
};

TrimmedMean trimmed_mean(std::vector<double> values) {
  std::ranges::sort(values);
  const size_t cut = values.size() < kFewestToTrim ? 0 : values.size() / 4;
  const auto kept = std::span(values).subspan(cut, values.size() - 2 * cut);
  const auto all = static_cast<double>(values.size());
  const auto inner = static_cast<double>(kept.size());
  const double centre = mean(kept);
  for (double& value : values) value = std::clamp(value, kept.front(), kept.back());
  const double widening = cut == 0 ? 1 : all * (all - 1) / (inner * (inner - 1));
  return {centre, widening * variance(values), inner - 1};
}

/// Two estimates from different rounds, each weighted by how sure it is.
PairedRatio combined(const PairedRatio& one, const PairedRatio& other) {
  if (one.rounds == 0) return other;
  const double both = one.error * one.error + other.error * other.error;
  if (other.rounds == 0 || both == 0) return one;
  return {std::lerp(one.log, other.log, one.error * one.error / both),
          one.error * other.error / std::sqrt(both), one.degrees, one.rounds + other.rounds};
}

/// The rounds in all after which the ratio's reach would be `wanted`.
size_t rounds_to_reach(const PairedRatio& ratio, double wanted, double tail) {
  if (ratio.degrees == 0) return ratio.rounds + kFewestForAVerdict;
  const auto rounds = static_cast<double>(ratio.rounds);
  const double factor = t_critical(tail, std::max(ratio.degrees, 10.0)) * ratio.error / wanted;
  const double needed = std::isfinite(factor) ? rounds * factor * factor : kMostRoundsAdvised;
  return std::max(ratio.rounds + 1, static_cast<size_t>(std::min(needed + 1, kMostRoundsAdvised)));
}

}  // namespace

double PairedRatio::reach(double tail) const {
  return degrees > 0 ? t_critical(tail, degrees) * error : HUGE_VAL;
}

bool PairedRatio::is_slower(double threshold, double tail) const {
  return rounds >= kFewestForAVerdict && -log > std::max(std::log1p(threshold), reach(tail));
}

bool PairedRatio::is_not_slower(double threshold) const {
  const double margin = std::log1p(threshold);
  return rounds >= kFewestForAVerdict && -log <= margin &&
         reach(kTailOfAVerdict) - log <= 2 * margin;
}

size_t PairedRatio::rounds_to_tell(double threshold) const {
  const double size = std::abs(log);
  return rounds_to_reach(*this, std::max(size, 2 * std::log1p(threshold) - size), kTailOfAVerdict);
}

Rivals Standings::field() const {
  Rivals all = open;
  all.insert(std::ranges::upper_bound(all, choice), choice);
  return all;
}

Rival Turns::next(const Rivals& field) const {
  Rivals order = field;
  if (rounds_.size() % 2 == 1) std::ranges::reverse(order);
  if (field == field_) std::erase_if(order, [&](Rival rival) { return open_.contains(rival); });
  return order.front();
}

void Turns::add(const Rivals& field, Rival rival, double speed) {
  if (field != field_) open_.clear();
  field_ = field;
  open_[rival] = speed;
  if (open_.size() >= field_.size()) add(std::exchange(open_, {}));
}

void Turns::add(RoundOfTurns round) {
  std::erase_if(round, [](const auto& turn) { return !(turn.second > 0); });
  rounds_.push_back(std::move(round));
  field_.clear();
  open_.clear();
}

size_t Turns::rounds_of(Rival rival) const {
  return std::ranges::count_if(rounds_, [&](const auto& round) { return round.contains(rival); });
}

double Turns::usual_speed(Rival rival, Rival other) const {
  std::vector<double> speeds;
  for (const RoundOfTurns& round : rounds_) {
    if (round.contains(rival) && round.contains(other)) speeds.push_back(round.at(rival));
  }
  return median(speeds);
}

std::vector<double> Turns::logs_of(Rival one, Rival other, std::optional<Rival> absent) const {
  std::vector<double> logs;
  for (const RoundOfTurns& round : rounds_) {
    if (!round.contains(one) || !round.contains(other) || (absent && round.contains(*absent)))
      continue;
    logs.push_back(std::log(round.at(one) / round.at(other)));
  }
  return logs;
}

/// A round of four rivals holds three independent ratios, so only neighbours in it are counted.
Turns::Noise Turns::pooled() const {
  std::map<std::pair<Rival, Rival>, std::vector<double>> pairs;
  for (const RoundOfTurns& round : rounds_) {
    const RoundOfTurns::value_type* last = nullptr;
    for (const auto& turn : round) {
      if (last != nullptr) {
        pairs[{last->first, turn.first}].push_back(std::log(turn.second / last->second));
      }
      last = &turn;
    }
  }
  double squares = 0;
  double degrees = 0;
  for (auto& [pair, logs] : pairs) {
    const TrimmedMean own = trimmed_mean(std::move(logs));
    squares += own.degrees * own.variance;
    degrees += own.degrees;
  }
  return {degrees > 0 ? std::sqrt(squares / degrees) : 0, degrees};
}

PairedRatio Turns::ratio(Rival one, Rival other) const { return ratio(one, other, pooled()); }

PairedRatio Turns::ratio(Rival one, Rival other, Noise noise, std::optional<Rival> absent) const {
  const std::vector<double> logs = logs_of(one, other, absent);
  if (logs.empty()) return {};
  return {trimmed_mean(logs).mean, noise.deviation / std::sqrt(static_cast<double>(logs.size())),
          noise.degrees, logs.size()};
}

PairedRatio Turns::surest_ratio(Rival one, Rival other) const {
  std::set<Rival> thirds;
  for (const RoundOfTurns& round : rounds_) {
    if (!round.contains(one) || round.contains(other)) continue;
    for (const auto& turn : round) thirds.insert(turn.first);
  }
  thirds.erase(one);
  const Noise noise = pooled();
  PairedRatio bridge;
  for (const Rival third : thirds) {
    const PairedRatio first = ratio(one, third, noise, other);
    const PairedRatio second = ratio(third, other, noise, one);
    const PairedRatio both{first.log + second.log, std::hypot(first.error, second.error),
                           noise.degrees, std::min(first.rounds, second.rounds)};
    if (both.rounds > 0 && (bridge.rounds == 0 || both.error < bridge.error)) bridge = both;
  }
  return combined(ratio(one, other, noise), bridge);
}

std::map<Rival, double> Turns::levels(const Rivals& field) const {
  std::map<Rival, double> found;
  if (field.empty()) return found;
  const Rival reference = std::ranges::max(field, {}, [&](Rival each) { return rounds_of(each); });
  for (const Rival rival : field) {
    const PairedRatio level = surest_ratio(rival, reference);
    if (level.rounds > 0) found[rival] = level.log;
  }
  return found;
}

Standings Turns::standings_of(const Rivals& field, Rival choice, double tolerance,
                              double tail) const {
  Standings standings{choice};
  const double margin = std::log1p(tolerance);
  for (const Rival rival : field) {
    if (rival == choice) continue;
    const PairedRatio lead = surest_ratio(rival, choice);
    const double most = lead.log + lead.reach(tail);
    const bool is_open = lead.rounds < kFewestForAChoice || most > margin;
    if (is_open || most > -margin / 3) standings.ties.push_back(rival);
    if (!is_open) continue;
    standings.open.push_back(rival);
    standings.rounds_to_settle =
        std::max(standings.rounds_to_settle,
                 rounds_to_reach(lead, std::max(margin - lead.log, margin / 2), tail));
  }
  return standings;
}

Standings Turns::standings(const Rivals& field, Rival leader, double tolerance, double tail) const {
  for (const Rival rival : field) {
    if (rival >= leader) break;
    // A lead of under a third of the tolerance is not worth a larger batch.
    if (surest_ratio(leader, rival).log > std::log1p(tolerance) / 3) continue;
    Standings lower = standings_of(field, rival, tolerance, tail);
    if (lower.open.empty()) return lower;
  }
  return standings_of(field, leader, tolerance, tail);
}

}  // namespace trainmark
