#pragma once

#include <map>
#include <set>

#include "probe/gpu.h"
#include "probe/telemetry.h"

namespace trainmark {

/// Follows the GPUs through one attempt. Times count from the attempt's start.
class GpuWatch {
 public:
  /// The sensors average over as much as this, so a shorter time has no utilisation or power.
  static constexpr Seconds kShortestWindow{1};

  /// Reads the devices before the attempt's process starts. With `foreign_pids` the driver may
  /// number processes differently from us, as in a container.
  GpuWatch(const GpuDriver& driver, DeviceUse use, bool foreign_pids);

  /// Set if the attempt cannot avoid a device that is in use already.
  [[nodiscard]] std::optional<Notice> occupant() const;

  /// The processes that were on any device before the attempt.
  [[nodiscard]] std::set<pid_t> earlier_processes() const;

  /// `ours` are the attempt's processes that are alive.
  void sample(const std::vector<pid_t>& ours);

  void open_window(Seconds now);
  void close_window(Seconds now);

  /// Nothing if the attempt was not seen on any GPU, nor is known to need one.
  [[nodiscard]] std::optional<Telemetry> finish(Seconds now);

 private:
  struct Mean {
    double sum = 0;
    size_t count = 0;

    void add(std::optional<double> value);
    [[nodiscard]] std::optional<double> value() const;
  };

  /// What one device did while the window was open.
  struct Window {
    Mean utilization;
    Mean watts;
    Mean power_capped;
    std::string slowdown;
    std::optional<double> first_joules;
    std::optional<double> last_joules;
  };

  struct Track {
    Gpu gpu;
    GpuReading before;
    bool is_hidden = false;  ///< By the variables, which a command can replace.
    Window window;
    bool held_ours = false;
    std::optional<Bytes> our_peak;
    std::optional<Bytes> whole_peak;
    /// Processes that came during the attempt and are not known as ours: how often each was seen.
    std::map<pid_t, size_t> newcomers;
    bool had_more_than_ours = false;
  };

  [[nodiscard]] bool pids_match() const;
  [[nodiscard]] bool was_used(const Track& track) const;
  [[nodiscard]] std::optional<Notice> intruder_on(const Track& track) const;
  void add_memory(const std::vector<const Track*>& used, Telemetry& telemetry) const;
  [[nodiscard]] static std::optional<double> joules_of(const std::vector<const Track*>& used,
                                                       Seconds length);

  const GpuDriver& driver_;
  DeviceUse use_;
  bool foreign_pids_;
  bool uses_all_ = false;  ///< The tracks are known to be the attempt's devices.
  std::vector<Track> tracks_;
  std::set<pid_t> ours_;
  Seconds opened_{};
  std::optional<Seconds> closed_;
};

}  // namespace trainmark
