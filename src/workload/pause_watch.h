#pragma once

#include <optional>

#include "os/clock.h"

namespace trainmark {

/// Notices when an attempt has stood still: by Ctrl-Z, SIGSTOP, a frozen container, or a machine
/// that slept.
class PauseWatch {
 public:
  /// A scheduler sends SIGCONT to a job that it ends, too. A match pauses its rivals itself.
  PauseWatch(bool under_scheduler, bool pauses_children);

  /// We are about to sleep for a moment, so a long gap from now on is not work of ours.
  void begin_sleep() {
    is_asleep_ = true;
    since_sleep_ = Stopwatch();
  }

  /// Obeys Ctrl-Z. If there was a pause since the last call: how much of the monotonic clock's time
  /// it took, as far as that is known.
  [[nodiscard]] std::optional<Seconds> check();

 private:
  /// Whether a process below our children was seen stopped, and no longer is.
  [[nodiscard]] bool has_descendant_gone_on();

  bool under_scheduler_;
  bool pauses_children_;
  int continuations_;
  Seconds slept_;
  Stopwatch since_check_;
  Stopwatch since_sleep_;
  bool is_asleep_ = false;
  bool saw_stopped_ = false;
  Stopwatch since_look_;
  Seconds cost_of_look_{};
};

}  // namespace trainmark
