#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "core/properties.h"

namespace trainmark::slurm {

/// Settings::launcher, checked and typed. Each field is the flag of that name.
struct Options {
  std::vector<std::string> partitions;  ///< Empty: the cluster's default.
  std::string qos;
  std::string account;
  std::string gpu_type;
  std::string constraint;
  std::string prologue;
  std::vector<std::string> sbatch;  ///< Without --gres, and without what a later option overrules.
  std::vector<std::string> gres;    ///< What the --gres among them name: "tmp:100G".
  std::optional<int64_t> minutes;   ///< --time
  int64_t nodes = 1;
  std::optional<int64_t> gpus_per_node;
  std::optional<int64_t> max_jobs;
  std::optional<int64_t> max_num_jobs;
  int64_t retries = 2;
  std::optional<Seconds> file_delay;
  bool yes = false;
  bool detach = false;

  /// Whether --sbatch holds one of these options.
  [[nodiscard]] bool passes(const std::vector<std::string_view>& names) const;

  /// Whether --sbatch asks for GPUs, in any of its ways.
  [[nodiscard]] bool asks_for_gpus() const;
};

/// Throws InputError.
[[nodiscard]] Options read_options(const Properties& flags);

/// A time in one of Slurm's forms ("90", "1:30:00", "2-12"), in minutes rounded up.
[[nodiscard]] std::optional<int64_t> parse_minutes(std::string_view text);

/// The parameter of a trial that names its partition.
constexpr const char* kPartitionAxis = "partitions";

}  // namespace trainmark::slurm
