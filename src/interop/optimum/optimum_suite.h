#pragma once

#include <set>
#include <string>
#include <vector>

#include "interop/optimum/hydra_jobs.h"
#include "interop/optimum/optimum_job.h"

namespace trainmark {

/// Whether a file is a config of optimum-benchmark, and no benchmarks.yml. Throws InputError.
[[nodiscard]] bool is_optimum_config(const Path& file);

/// What a job's folder under --log-dir is made from.
struct OptimumRecord {
  std::string name;    ///< Its swept overrides; empty for a lone job.
  std::string config;  ///< JSON text.
};

/// A config of optimum-benchmark with its overrides. Each job becomes one trial, in order.
class OptimumStudy {
 public:
  /// Reads and checks every job, without Python. Throws InputError.
  OptimumStudy(const Path& file, const std::vector<std::string>& overrides, bool multirun);

  /// `describe` is asked once, about the models of the jobs that can run. Steps that were `typed`
  /// beat the config's. Throws InputError.
  [[nodiscard]] Suite make_suite(const Settings& typed, const Describe& describe) const;

  /// Sets the config's GPUs for this whole process, so that the probes watch the ones that the
  /// trials use, and its token, so that it is never stored.
  void export_variables(const LauncherChoice& launcher) const;

  [[nodiscard]] bool refuses_shared_devices() const;

  [[nodiscard]] const std::vector<OptimumJob>& jobs() const { return jobs_; }
  [[nodiscard]] const std::set<std::string>& warnings() const { return warnings_; }
  /// The GPUs that the jobs name, as CUDA_VISIBLE_DEVICES takes them; empty if they name none.
  [[nodiscard]] std::string device_ids() const;
  [[nodiscard]] OptimumRecord record(size_t job);

 private:
  void tell_apart(Suite& suite) const;

  Path file_;
  HydraJobs hydra_;
  std::vector<OptimumJob> jobs_;
  std::set<std::string> warnings_;
};

}  // namespace trainmark
