#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "core/advice.h"
#include "core/forecast.h"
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
};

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
  bool cut_short = false;  ///< Stopped early, as a clear loser.
  Notices warnings;
  std::vector<Advice> advice;  ///< For a script.
  Properties settings;         ///< What the worker resolved: learning rate, epsilon, threads…
  std::string hardware;        ///< The name of the device that it ran on.
  std::optional<Forecast> forecast;
  std::optional<StepRecord> record;  ///< Only of a prediction that has just recorded it.
  /// The folder with its logs. Set by the store, and not stored.
  std::string folder;

  void fail(Failure failure) {
    outcome = failure.outcome;
    reason = std::move(failure.reason);
  }
};

/// What a planner concluded about one search.
struct Finding {
  size_t origin = 0;  ///< The search's place in Suite::trials.
  /// The batch chosen, which among ties is the one with less memory.
  std::optional<int64_t> batch;
  std::vector<int64_t> ties;  ///< Other sizes that could not be told from it.
  /// Why it stopped: "plateau", "memory", "max-batch", "budget", "latency" or "failure".
  std::string stop;
  std::string note;  ///< The same for people, in one line.
};

}  // namespace trainmark
