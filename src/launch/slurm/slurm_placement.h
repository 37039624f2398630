#pragma once

#include "core/suite.h"
#include "workload/placement.h"

namespace trainmark {

/// The nodes of the Slurm allocation that this process runs in.
class SlurmPlacement : public Placement {
 public:
  explicit SlurmPlacement(const LauncherChoice& launcher)
      : nodes_(count_of(launcher.options, "nodes")) {}

  [[nodiscard]] bool has_scheduler() const override { return true; }
  [[nodiscard]] bool spans_nodes() const override { return nodes_ > 1; }
  void place_worker(const Attempt& attempt, Program& program) const override;
  [[nodiscard]] Properties variables(const Trial& trial) const override;
  void place_command(const Attempt& attempt, Program& program) const override;
  void kill_elsewhere(const Attempt& attempt) const override;
  [[nodiscard]] Telemetry telemetry(const Attempt& attempt, Telemetry own) const override;

 private:
  int64_t nodes_;
};

}  // namespace trainmark
