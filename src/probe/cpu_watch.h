#pragma once

#include <sys/types.h>

#include "os/clock.h"
#include "probe/host.h"
#include "probe/telemetry.h"

namespace trainmark {

/// Follows the CPU through one attempt after another. Times count from the attempt's start.
class CpuWatch {
 public:
  /// Processor time comes in hundredths of a second, so a shorter time has no rates.
  static constexpr Seconds kShortestWindow{0.5};

  CpuWatch();

  /// Here and below, `descendants` are all of ours that are alive.
  void begin(const DeviceUse& use, const std::vector<pid_t>& descendants);

  /// `ours` are the attempt's processes that are alive.
  void sample(const std::vector<pid_t>& ours);

  void open_window(Seconds now, const std::vector<pid_t>& descendants);
  void close_window(Seconds now, const std::vector<pid_t>& descendants);

  /// The window must be closed.
  [[nodiscard]] Telemetry finish(std::optional<Bytes> peak_resident) const;

 private:
  /// Counters that only grow, at one moment.
  struct Totals {
    Seconds at{};
    Seconds ours{};       ///< Processor time of our descendants, dead or alive.
    Seconds everyone{};   ///< Processor time of any process on our cores.
    Seconds throttled{};  ///< By the cgroup's quota.
    uint64_t overheats = 0;
    std::optional<double> joules;
  };

  Totals read_totals(Seconds now, const std::vector<pid_t>& descendants);
  void add_rates(const Totals& first, const Totals& last, Telemetry& telemetry) const;

  std::string name_;
  std::vector<int> cores_;
  std::optional<Bytes> memory_;
  std::optional<CpuQuota> quota_;
  std::optional<Path> overheats_;
  std::optional<PackageEnergy> energy_;

  DeviceUse use_;
  std::optional<Bytes> peak_;
  Totals opened_;
  std::optional<Totals> closed_;
};

/// Tells whether other processes have been in the way of ours since it was made.
class NeighbourWatch {
 public:
  explicit NeighbourWatch(std::vector<pid_t> ours);

  [[nodiscard]] bool were_in_the_way() const;

 private:
  std::vector<int> cores_;
  std::vector<pid_t> pids_;
  Seconds ours_;
  Seconds everyone_;
  Stopwatch clock_;
};

}  // namespace trainmark
