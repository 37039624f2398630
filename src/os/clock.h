#pragma once

#include <algorithm>
#include <chrono>

#include "base/units.h"

namespace trainmark {

/// Measures on the monotonic clock, which setting the date does not move.
class Stopwatch {
 public:
  [[nodiscard]] Seconds elapsed() const { return std::chrono::steady_clock::now() - start_; }

  /// As if it had stood still for so long.
  void leave_out(Seconds time) {
    start_ +=
        std::chrono::duration_cast<std::chrono::steady_clock::duration>(std::min(time, elapsed()));
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// The monotonic clock itself, which other processes of this machine share.
inline double monotonic_now() {
  return Seconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Seconds since 1970. For labels, never for durations.
inline double unix_now() {
  return Seconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace trainmark
