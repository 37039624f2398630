#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "core/metric.h"
#include "probe/telemetry.h"

namespace trainmark {

/// Reads devices while attempts run. It has no thread: the agent's loop calls it. One sampler
/// serves all of an agent's attempts; ours are the processes that descend from the agent.
class Sampler {
 public:
  static constexpr Seconds kPeriod{0.25};

  Sampler();
  ~Sampler();

  /// Starts an attempt, before its process does. `idle` are descendants that are not part of it.
  /// Returns Telemetry::intruder if a device is in use already.
  std::optional<Notice> begin(const DeviceUse& use, const std::vector<pid_t>& idle);

  /// To be called every kPeriod. Where reading is costly it passes over calls, to stay under 1% of
  /// a core.
  void sample();

  /// Bound the time that utilisation, power and energy cover; without them it is the whole attempt.
  void begin_steady();
  void end_steady();

  /// May be followed by `begin_steady`, for another window of the same attempt.
  /// `peak_resident` is what the kernel said of the attempt's process as it was reaped; samples
  /// miss a peak in its last moments.
  [[nodiscard]] Telemetry finish(std::optional<Bytes> peak_resident = std::nullopt);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace trainmark
