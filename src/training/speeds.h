#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace trainmark {

/// The rate at which a device does one kind of work, against the size of that work.
struct RateCurve {
  std::vector<std::array<double, 2>> points;  ///< Size and rate, by rising size. Never empty.

  /// Between two points it is a line in the logarithm of the size. Beyond the last it is level.
  /// Below the first it falls with the size, so that the time stays that of the first.
  [[nodiscard]] double rate_at(double size) const;
  [[nodiscard]] double top_rate() const { return points.back()[1]; }
};

/// What the figures of a device rest on. Each has a range of its own.
enum class Basis { measured, data_sheet, calibrated };

/// The devices of a usual node, whose links are faster than those between nodes.
constexpr int64_t kUsualNodeDevices = 8;

/// How fast a device is. docs/calibrate.md names the curves.
struct Speeds {
  Basis basis = Basis::calibrated;
  /// The host goes on while kernels run. A CPU does one after the other.
  bool is_gpu = true;
  /// FlashAttention 2 does not use the instructions that came with the H100.
  bool outruns_flash2 = false;
  double launch_seconds = 0;  ///< The host's time for an operation that starts a kernel.
  int64_t node_devices = kUsualNodeDevices;
  std::map<std::string, RateCurve, std::less<>> curves;

  [[nodiscard]] const RateCurve* find(std::string_view name) const {
    const auto found = curves.find(name);
    return found == curves.end() ? nullptr : &found->second;
  }
};

}  // namespace trainmark
