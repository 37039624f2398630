#pragma once

// Slurm's own commands. Nothing else starts one, but the srun of slurm_placement.cpp.

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "launch/slurm/options.h"
#include "os/process.h"

namespace trainmark::slurm {

/// The controller gave no answer, so nothing is known. Holds Slurm's words.
class Unreachable : public Error {
 public:
  using Error::Error;
};

struct Partition {
  std::string name;
  bool is_default = false;
  std::optional<int64_t> most_minutes;
  int64_t nodes = 0;
  int64_t least_cpus = 0;  ///< Of a node.
  int64_t most_gpus = 0;   ///< Of a node.
  std::vector<std::string> gpu_types;
};

/// What a cluster has and allows. The defaults are Slurm's, for a dry run without one.
struct Site {
  std::vector<Partition> partitions;
  int64_t largest_array = 1001;  ///< 0 where there are no arrays.
  int64_t most_jobs = 10'000;    ///< Of all users together.
  /// Where a submit filter sends a job that asks for a GPU and names no partition; else empty.
  std::string gpu_route;

  /// False where nodes are given out whole, and Slurm is not told of their GPUs.
  [[nodiscard]] bool counts_gpus() const;

  /// The default one for an empty name; null if there is none.
  [[nodiscard]] const Partition* find(const std::string& name) const;
};

/// From the text of `sinfo` and `scontrol show config`.
[[nodiscard]] Site parse_site(std::string_view sinfo, std::string_view config);

/// Throws Unreachable.
[[nodiscard]] Site read_site(const Options& options);

/// Of the cluster that Slurm's commands reach; empty if it does not say.
[[nodiscard]] std::string cluster_name();

/// A job, or a task of an array, as squeue shows it.
struct Entry {
  std::string id;  ///< "12" or "12_3".
  std::string name;
  size_t index = 0;  ///< In its array.
  std::string state;
  Exit exit;
  int64_t restarts = 0;
  std::string nodes;
  std::string reason;

  [[nodiscard]] bool is_final() const;
};

/// One user's jobs of these names, finished ones too while Slurm remembers them. Throws
/// Unreachable.
[[nodiscard]] std::vector<Entry> read_queue(uid_t user, const std::vector<std::string>& names);

struct Answer {
  enum class Kind {
    accepted,
    refused,
    full,     ///< Refused for now: fewer jobs, or a later try, may be taken.
    unknown,  ///< The job may or may not exist.
  };

  Kind kind = Kind::unknown;
  std::string text;  ///< The job's id, or else Slurm's words.
  std::string hint;  ///< For a refusal whose words mislead.
};

/// What the output of `sbatch --parsable` means.
[[nodiscard]] Answer read_answer(const Output& output);

/// Runs sbatch with these arguments.
[[nodiscard]] Answer submit(const std::vector<std::string>& arguments);

/// Throws Unreachable.
void cancel(const std::vector<std::string>& ids);

}  // namespace trainmark::slurm
