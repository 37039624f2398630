#pragma once

#include "stats/stopping_rule.h"
#include "workload/runner.h"
#include "workload/step_metrics.h"

namespace trainmark {

/// One optimizer step, or one request of inference.
struct Step {
  double seconds = 0;     ///< Of its slowest rank.
  bool is_finite = true;  ///< False if its loss was NaN or infinite.
  bool updated = true;    ///< False if loss scaling skipped the update.
};

/// How the steps of one source are to be taken.
struct StepOptions {
  Average average = Average::median;
  size_t least_warmup = 1;
  std::string divergence_hint = "try --precision fp32, or bf16 where the device has it";
};

/// Turns an attempt's steps, from whatever source, into its outcome and metrics. It decides when
/// there are enough, and has the devices sampled over the same steps.
class StepSession {
 public:
  /// The context and the attempt must outlive it.
  StepSession(const AttemptContext& context, double samples_per_step, Attempt& attempt,
              StepOptions options = {});

  /// Adds the next step, in the order run. True while more are wanted.
  bool add(const Step& step);

  /// For a source that has ended before there were enough: takes the steps so far.
  void settle_for_fewer() { verdict_ = rule_.verdict_so_far(); }

  /// Which of the attempt's steps count, once that is known.
  [[nodiscard]] const std::optional<Verdict>& verdict() const { return verdict_; }
  [[nodiscard]] bool has_diverged() const { return !divergence_.empty(); }

  /// For an attempt that has the outcome of its process: corrects that by what the steps showed,
  /// and if it is still `ok`, adds the metrics and the warnings about noise.
  void conclude(const StepFacts& facts, const Telemetry& telemetry);

 private:
  void warn_of_noise(const Verdict& verdict);
  void warn_of_stalls(const SteadyState& state);

  const AttemptContext& context_;
  Attempt& attempt_;
  StepOptions options_;
  StoppingRule rule_;
  std::optional<Verdict> verdict_;
  size_t skipped_ = 0;
  size_t skipped_in_a_row_ = 0;
  std::string divergence_;
  Stopwatch since_status_;
};

/// For a process that ended well, but before it had made enough steps.
[[nodiscard]] Failure ended_too_soon();

}  // namespace trainmark
