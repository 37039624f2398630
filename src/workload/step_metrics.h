#pragma once

#include <optional>
#include <vector>

#include "core/attempt.h"
#include "probe/sampler.h"
#include "stats/steady_state.h"

namespace trainmark {

/// What is known of an attempt's steps besides their times. Unknown is empty.
struct StepFacts {
  int64_t devices = 1;
  bool infers = false;
  std::optional<double> parameter_count;
  std::optional<double> trainable_parameter_count;
  double samples_per_step = 0;  ///< Batch × accumulation × data-parallel replicas.
  bool counts_samples = true;   ///< If not, the whole step stands for one sample.
  std::optional<double> tokens_per_sample;
  std::optional<double> real_tokens_per_sample;  ///< Without padding.
  std::optional<double> flops_per_sample;
  std::optional<double> loss;

  /// Of inference, for a model that generates.
  std::optional<double> decode_tokens_per_sample;
  std::vector<double> first_token_seconds;

  /// Of the fullest rank.
  std::optional<double> peak_bytes;
  std::optional<double> peak_device_bytes;
  std::optional<double> peak_limited_bytes;
};

/// The model's arithmetic in one step, for each device.
[[nodiscard]] std::optional<double> flops_of_device(const StepFacts& facts);

/// The metrics of an attempt whose steps were timed, the compared one first. `steps` includes the
/// warm-up.
[[nodiscard]] Metrics step_metrics(const StepFacts& facts, const std::vector<double>& steps,
                                   const SteadyState& steady, const Telemetry& telemetry,
                                   std::optional<Bytes> memory_limit);

}  // namespace trainmark
