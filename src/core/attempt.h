#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "core/advice.h"
#include "core/forecast.h"
#include "core/loss_curve.h"
#include "core/metric.h"
#include "core/outcome.h"
#include "core/step_record.h"
#include "core/trial.h"

namespace trainmark {

/// What a planner can ask an agent for.
enum class Action {
  measure,  ///< Run the trial.
  predict,  ///< Trace its memory. Such an attempt informs the planner, and is no trial's result.
  record,   ///< Store the planner's own verdict, such as `skipped`, without running anything.
  match,    ///< Run the `rivals` in turns of a few steps each. No trial's result either.
};

/// Whether such an attempt counts among those of its trial.
[[nodiscard]] constexpr bool is_result(Action action) {
  return action == Action::measure || action == Action::record;
}

/// One execution of a trial. Repeats and retries are attempts of their own.
struct Attempt {
  Trial trial;
  Action action = Action::measure;
  Outcome outcome = Outcome::planned;
  Notice reason;       ///< For any outcome but `ok`.
  double started = 0;  ///< Seconds since 1970.
  Seconds seconds{};
  std::optional<int> exit_code;  ///< 128 + the signal, for a process that was killed.
  Metrics metrics;               ///< The first is the one compared.
  std::vector<double> steps;     ///< Seconds of every step, warm-up included.
  size_t warmup_steps = 0;
  bool cut_short = false;  ///< A search ended it early, before its speed had settled.
  LossCurve losses;
  Notices warnings;
  std::vector<Advice> advice;  ///< For a script.
  Properties settings;         ///< What the worker resolved: learning rate, epsilon, threads…
  std::string hardware;        ///< The name of the device that it ran on.
  std::optional<Forecast> forecast;
  std::optional<StepRecord> record;  ///< Only of a prediction that has just recorded it.
  /// The candidates that are compared in turns, in rising order: the batch sizes of one search,
  /// commits by their index in the suite, or runtimes by their index in the axis. An attempt whose
  /// action is `match` runs all of them. Any other attempt is one turn of one candidate.
  std::vector<int64_t> rivals;
  std::vector<std::map<int64_t, double>> rounds;  ///< Of a match: each rival's speed.
  /// The folder with its logs. Set by the store, and not stored.
  std::string folder;

  void fail(Failure failure) {
    outcome = failure.outcome;
    reason = std::move(failure.reason);
  }
};

/// One rival's speed against another's, measured in turns. Changes are in per cent of the speed.
struct Contrast {
  int64_t rival = 0;
  int64_t against = 0;
  double change_percent = 0;
  std::optional<double> low;  ///< With `high`, the 95% interval.
  std::optional<double> high;
  size_t rounds = 0;
  double speed = 0;  ///< The median of its turns, as `batch_score` gives them.
  double speed_against = 0;
};

/// What a planner concluded about one search, one commit or one runtime.
struct Finding {
  size_t origin = 0;  ///< The search's place in Suite::trials.
  /// The batch chosen, which among ties is the one with less memory.
  std::optional<int64_t> batch;
  std::vector<int64_t> ties;  ///< Other sizes that could not be told from it.
  /// Why it stopped: "plateau", "memory", "max-batch", "budget", "latency" or "failure". For a
  /// commit: "slower", "faster", "same", "unclear" or "failure".
  std::string stop;
  std::string note;  ///< The same for people, in one line.
  /// Whether the choice is known to be within the tolerance of the best size tried, or the commit's
  /// verdict is known. Empty where nothing was timed, and in older runs.
  std::optional<bool> certain;
  std::string remedy;  ///< The flag that would make it certain.
  std::vector<Contrast> contrasts;
  std::optional<Contrast> runtime;  ///< Against the first of the runtimes that it took turns with.
};

}  // namespace trainmark
