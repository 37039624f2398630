#pragma once

#include <sys/types.h>

#include "base/units.h"

namespace trainmark {

constexpr int kNoCore = -1;

/// What /proc/PID/stat says of a process. The defaults stand for one that is gone.
struct ProcessStatus {
  char state = 'X';  ///< 'T' if it is stopped, and 'Z' if it has ended and is not yet reaped.
  pid_t parent = 0;
  Seconds processor_time{};  ///< Its own, and that of the children that it has reaped.
  int core = kNoCore;        ///< Where its main thread last ran.
};

[[nodiscard]] ProcessStatus status_of(pid_t pid);

}  // namespace trainmark
