#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/suite.h"

namespace trainmark {

/// A command and its variations, as typed. Each field is the flag of that name.
struct Sweep {
  std::string base_cmd;
  std::vector<std::string> variations;  ///< One "A|B" for each dimension.
  std::optional<std::string> base_variation;
  std::string target_metric_key;
  std::vector<std::string> report_metric_keys;
  std::string results_file;
  std::vector<std::string> batch;
  MetricPlan metrics;     ///< From --metric, --preset and --better.
  std::string directory;  ///< Where the command runs.
  /// The starts of the names of variables that are set only there.
  std::vector<std::string> set_later;
  std::optional<Observation> observation;  ///< With --profile.
  std::optional<double> loss_tolerance;
};

/// One workload, and a trial for each variation and batch. Throws InputError.
[[nodiscard]] Suite make_sweep_suite(const Sweep& sweep, std::vector<std::string>& warnings);

/// The same for `profile`, which has no variations, and names its trials after the script.
[[nodiscard]] Suite make_profile_suite(const Sweep& sweep, std::vector<std::string>& warnings);

/// The same for `fit --cmd`, with a trial for each mix of `axes`: the values of `devices` and
/// `allocator`, as typed. A command that has {batch} is searched unless a batch is given.
[[nodiscard]] Suite make_script_fit_suite(
    Sweep sweep, const std::map<std::string, std::vector<std::string>>& axes,
    std::vector<std::string>& warnings);

}  // namespace trainmark
