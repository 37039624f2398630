#pragma once

#include "core/attempt.h"
#include "os/process.h"
#include "probe/telemetry.h"

namespace trainmark {

/// Where an attempt's processes run. This class is the machine that the agent is on; a launcher
/// whose jobs can span several machines derives from it.
class Placement {
 public:
  virtual ~Placement() = default;

  /// Whether a scheduler may signal all of the job's processes at once.
  [[nodiscard]] virtual bool has_scheduler() const { return false; }

  /// Whether a model's ranks lie on several nodes. They are then started through `place_worker`,
  /// and rank 0 connects to the agent's socket.
  [[nodiscard]] virtual bool spans_nodes() const { return false; }

  /// Turns {python, start.py, "attempt", "--channel", PATH} into what starts it on every node.
  virtual void place_worker(const Attempt& /*attempt*/, Program& /*program*/) const {}

  /// The variables that tell a command where it runs. They can be used as $NAME in it.
  [[nodiscard]] virtual Properties variables(const Trial& /*trial*/) const { return {}; }

  /// Turns a command into what starts it where it belongs.
  virtual void place_command(const Attempt& /*attempt*/, Program& /*program*/) const {}

  /// Has the other nodes kill their part of a command at once, as `kill_descendants` does.
  virtual void kill_elsewhere(const Attempt& /*attempt*/) const {}

  /// What the devices of all the attempt's nodes said, given what the agent's `own` sampler saw.
  [[nodiscard]] virtual Telemetry telemetry(const Attempt& /*attempt*/, Telemetry own) const {
    return own;
  }
};

}  // namespace trainmark
