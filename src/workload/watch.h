#pragma once

#include <array>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "extract/extractor.h"
#include "os/clock.h"
#include "probe/sampler.h"
#include "workload/echo.h"
#include "workload/log_writer.h"
#include "workload/pause_watch.h"

namespace trainmark {

struct WatchRules {
  std::optional<Seconds> timeout;
  std::optional<Seconds> stall_timeout;
  Echo* echo = nullptr;  ///< Gets a copy of the output.
  bool under_scheduler = false;
  bool is_timed = false;         ///< So a pause spoils it.
  bool may_start_again = false;  ///< After a pause.
  bool pauses_children = false;
  bool is_users_program = false;  ///< It may exit with 0 when it is told to end.
};

/// The attempt broke off for a reason that says nothing of its trial.
struct StartAgain : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Looks after one attempt while it runs: keeps and reads its output, samples its devices, and
/// says when it must be stopped. It sleeps whenever there is nothing to do.
class Watch {
 public:
  /// The logs go into `folder`.
  Watch(const Path& folder, const Extractor& extractor, Sampler& sampler, WatchRules rules);

  /// What the process is to write to.
  [[nodiscard]] int out() const { return pipes_[0].theirs.get(); }
  [[nodiscard]] int err() const { return pipes_[1].theirs.get(); }

  /// The timeout counts from now.
  void restart_clock();
  [[nodiscard]] Seconds elapsed() const { return clock_.elapsed(); }

  /// A sign of life other than output.
  void note_progress() { silence_ = Stopwatch(); }

  /// Sleeps until something happens, also on `others`. False once the attempt must be stopped.
  /// Throws StartAgain.
  [[nodiscard]] bool wait(std::vector<int> others = {}, Seconds longest = Sampler::kPeriod);

  /// Further output is kept, but says nothing of the outcome: a launcher that reports our own kill
  /// words it like the kernel's for want of memory.
  void stop_judging_output() { judges_output_ = false; }

  /// Ends every process of the attempt, and takes in their last output. `spared` stay.
  void end_processes(const std::vector<pid_t>& spared);

  /// Gives the attempt the outcome that its output and ending show, or that of its being stopped.
  void finish(const Ending& ending, Attempt& attempt);

  [[nodiscard]] bool stopped() const { return stop_.has_value(); }

 private:
  /// False if there was nothing to read.
  bool read(size_t stream);
  [[nodiscard]] std::optional<Failure> reason_to_stop() const;
  void look_for_pause();
  void wait_for_own_signal(const Ending& ending) const;

  WatchRules rules_;
  Sampler& sampler_;
  Extraction extraction_;
  std::array<Ends, 2> pipes_;
  std::array<LogWriter, 2> logs_;
  PauseWatch pauses_;
  bool was_paused_ = false;
  Stopwatch clock_;
  Stopwatch silence_;
  Stopwatch unsampled_;
  std::optional<Failure> stop_;
  bool judges_output_ = true;
};

}  // namespace trainmark
