#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace trainmark {

// Measuring in turns says which of some rivals is faster, on a machine whose speed changes.
//
// Noise belongs to the moment, so two rivals that run one just after the other share most of it.
// In a round each rival has one turn, and every second round runs backwards: A B, B A, A B. Only
// the ratios within a round count. If A and B give 100 and 95, and then a neighbour makes that 60
// and 57, both rounds say that B is 5% slower.
//
// A turn may be a few steps or a whole attempt. This file sees only numbers.

/// Such as a batch size, or a commit's place in a history.
using Rival = int64_t;
using Rivals = std::vector<Rival>;
/// Each rival's speed in one round. Higher is better, and all are above 0.
using RoundOfTurns = std::map<Rival, double>;

/// How much faster one rival is than another, as the logarithm of their ratio.
struct PairedRatio {
  double log = 0;
  double error = 0;    ///< The standard error of `log`.
  double degrees = 0;  ///< Of freedom of that error; 0 while nothing shows the noise.
  size_t rounds = 0;

  /// The true `log` lies more than this above the estimate with the chance `tail`; likewise below.
  [[nodiscard]] double reach(double tail) const;
  [[nodiscard]] PairedRatio inverse() const { return {-log, error, degrees, rounds}; }

  // The two answers to "is it slower by more than `threshold`?". Neither holds while in doubt.

  /// The estimate is beyond the threshold, and noise explains it only with the chance `tail`. The
  /// question is asked again after every round, so that must be far below the usual 5%.
  [[nodiscard]] bool is_slower(double threshold, double tail = 0.002) const;
  /// The estimate is within the threshold, and twice the threshold is ruled out.
  [[nodiscard]] bool is_not_slower(double threshold) const;
  /// About how many rounds in all would give one of those answers, in either direction.
  [[nodiscard]] size_t rounds_to_tell(double threshold) const;
};

/// The chance that a rival which is ruled out is in fact faster by more than the tolerance. A
/// choice that is a little worse costs less than a false alarm, so this is higher than for a
/// verdict.
constexpr double kTailOfAChoice = 0.05;

/// Which of several rivals to take.
struct Standings {
  Rival choice = 0;
  Rivals open;  ///< Those that may yet be faster than it by more than the tolerance.
  Rivals ties;  ///< Those that cannot be told from it, the open ones too.
  size_t rounds_to_settle = 0;

  /// The choice and the open ones, in rising order: who needs further turns.
  [[nodiscard]] Rivals field() const;
};

/// The rounds so far.
class Turns {
 public:
  /// Whose turn it is in a round of this field.
  [[nodiscard]] Rival next(const Rivals& field) const;
  /// Takes one turn of a round of this field. An unfinished round of another field is given up, and
  /// a round in which a speed is not above 0 gives no ratio.
  void add(const Rivals& field, Rival rival, double speed);
  void add(RoundOfTurns round);

  /// The field of the round that is under way; empty between rounds.
  [[nodiscard]] const Rivals& under_way() const { return field_; }
  [[nodiscard]] const std::vector<RoundOfTurns>& rounds() const { return rounds_; }
  [[nodiscard]] size_t rounds_of(Rival rival) const;
  /// The median of its turns in the rounds that `other` had too. There must be one.
  [[nodiscard]] double usual_speed(Rival rival, Rival other) const;

  /// The mean over the rounds that both had. From eight rounds on, the outer quarters are left out,
  /// since a turn in which a neighbour came or went gives a wild ratio.
  [[nodiscard]] PairedRatio ratio(Rival one, Rival other) const;
  /// The same, together with what other rounds say by way of a third rival that has met both. So a
  /// rival that lost to an early leader need not meet the next one.
  [[nodiscard]] PairedRatio surest_ratio(Rival one, Rival other) const;
  /// The standard deviation of one round's `log`, pooled over all pairs.
  [[nodiscard]] double noise() const { return pooled().deviation; }

  /// The `log` of each rival against the one with the most rounds; none where no round tells it.
  [[nodiscard]] std::map<Rival, double> levels(const Rivals& field) const;
  /// Chooses the leader, or else the lowest rival that is as good. `field` is in rising order.
  [[nodiscard]] Standings standings(const Rivals& field, Rival leader, double tolerance,
                                    double tail = kTailOfAChoice) const;

 private:
  struct Noise {
    double deviation = 0;
    double degrees = 0;
  };

  /// Of the rounds that have both, and lack `absent`.
  [[nodiscard]] std::vector<double> logs_of(Rival one, Rival other,
                                            std::optional<Rival> absent) const;
  [[nodiscard]] Noise pooled() const;
  [[nodiscard]] PairedRatio ratio(Rival one, Rival other, Noise noise,
                                  std::optional<Rival> absent = {}) const;
  [[nodiscard]] Standings standings_of(const Rivals& field, Rival choice, double tolerance,
                                       double tail) const;

  std::vector<RoundOfTurns> rounds_;
  Rivals field_;
  RoundOfTurns open_;
};

}  // namespace trainmark
