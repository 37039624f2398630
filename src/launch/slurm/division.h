#pragma once

#include <compare>

#include "core/suite.h"
#include "launch/slurm/client.h"
#include "launch/slurm/options.h"

namespace trainmark::slurm {

/// Adds the partitions as an axis, settles the trials that no allocation could run, and cuts the
/// rest into jobs. Throws InputError.
[[nodiscard]] std::vector<Job> divide(Suite& suite, const Options& options, const Site& site);

/// False for a job whose trials are all settled, which needs no allocation.
[[nodiscard]] bool has_work(const Suite& suite, const Job& job);

/// What a job asks Slurm for. Jobs with equal requests share an array.
struct Request {
  std::string partition;  ///< Empty: the default.
  int64_t nodes = 1;
  int64_t gpus = 0;   ///< On each node.
  int64_t tasks = 1;  ///< On each node.
  int64_t cpus = 1;   ///< For each task.
  int64_t minutes = 0;
  bool names_gpus = true;  ///< False where they come with the node.

  auto operator<=>(const Request&) const = default;  // NOLINT(modernize-use-nullptr)
};

[[nodiscard]] Request request_of(const Suite& suite, const Job& job, const Options& options,
                                 const Site& site);

}  // namespace trainmark::slurm
