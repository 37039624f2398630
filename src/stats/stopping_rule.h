#pragma once

#include <optional>
#include <vector>

#include "base/units.h"
#include "stats/steady_state.h"

namespace trainmark {

/// How well a trial's usual step is to be known.
struct Precision {
  double tolerance = 0.03;        ///< Half the interval, as a fraction of the step.
  std::optional<Seconds> budget;  ///< Of measuring; empty for a default that suits the step.
  std::optional<size_t> steps;    ///< Exactly so many measured steps, in place of the rule.
  std::optional<size_t> warmup;   ///< In place of detection.
  /// A step time to beat: a series that is clearly slower stops early.
  std::optional<Seconds> rival;
  Average average = Average::median;
  /// So many steps are warm-up whatever detection says: the first ones allocate and compile.
  size_t least_warmup = 1;
  Seconds least_time{};  ///< Of measured steps, before it settles.
};

enum class Stop { settled, counted, out_of_time, beaten, out_of_steps };

struct Verdict {
  SteadyState state;
  Stop stop = Stop::settled;
};

/// Decides when a series of step times is steady enough to stop. Knows nothing of processes or
/// devices.
class StoppingRule {
 public:
  explicit StoppingRule(Precision wanted);

  /// Adds the next step, in the order run. Takes constant time on average.
  void add(Seconds step);

  /// The estimate without warm-up steps, or nothing while more steps are needed.
  [[nodiscard]] std::optional<Verdict> verdict() const { return verdict_; }

  /// The estimate where no more steps can be had; nothing if there are too few.
  [[nodiscard]] std::optional<Verdict> verdict_so_far() const;

 private:
  [[nodiscard]] SteadyState state_after_warmup() const;
  [[nodiscard]] std::optional<Verdict> count(size_t wanted) const;
  [[nodiscard]] std::optional<Verdict> judge() const;

  Precision wanted_;
  std::vector<double> steps_;
  size_t next_look_ = 0;
  std::optional<Verdict> verdict_;
};

}  // namespace trainmark
