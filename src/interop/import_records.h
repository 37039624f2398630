#pragma once

// The readers of other tools' results. Each throws InputError, naming `file`, for a damaged one.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/json_fwd.h"
#include "core/run.h"

namespace trainmark {

/// One attempt that was made elsewhere. Its trial needs parameters, and for a command a name.
struct ImportedAttempt {
  Attempt attempt;
  std::string benchmark;  ///< Of a command.
  /// Attempts with equal parameters are repeats of one trial only if this is equal too.
  std::string recipe;
  std::string experiment;  ///< The user's name for the recipe.
  Properties environment;
};

using ImportedAttempts = std::vector<ImportedAttempt>;

/// A file that is sound, but holds no training result.
class NoResult : public InputError {
 public:
  using InputError::InputError;
};

[[nodiscard]] bool is_vectorlm_log(std::string_view text);
[[nodiscard]] ImportedAttempt read_vectorlm_log(std::string_view text, const std::string& file,
                                                size_t skip);

[[nodiscard]] bool is_graphcore_results(const Json& json);
[[nodiscard]] ImportedAttempts read_graphcore_results(const Json& json, const std::string& file);

/// What the config of an optimum-benchmark job says, without metrics.
[[nodiscard]] ImportedAttempt read_optimum_config(const Json& config, const std::string& file);
/// A job of the current optimum-benchmark.
[[nodiscard]] ImportedAttempt read_optimum_report(const Json& config, const Json& report,
                                                  const std::string& file);
/// A job of its version 0.0.1: training_results.csv with its hydra_config.yaml.
[[nodiscard]] ImportedAttempt read_optimum_row(const Json& config, std::string_view csv,
                                               const std::string& file);
[[nodiscard]] ImportedAttempts read_optimum_summary(std::string_view csv, const std::string& file);

/// The rates of a model from `samples`, over all devices, and the trial's `seq` and `devices`.
[[nodiscard]] Metrics rates_of(const Metric& samples, const Properties& parameters);

/// One run of them all, in a fixed order.
[[nodiscard]] Run run_of_records(ImportedAttempts records);

}  // namespace trainmark
