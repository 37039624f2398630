#include "workload/watch.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/text.h"
#include "os/process_tree.h"
#include "os/signals.h"

namespace trainmark {
namespace {

constexpr size_t kPipeBytes = size_t{1} << 20U;
constexpr Seconds kGrace{2};
constexpr Seconds kSignalDelay{1};
/// More work than this is not thrown away for a pause.
constexpr Seconds kLongestRepeated{300};

}  // namespace

Watch::Watch(const Path& folder, const Extractor& extractor, Sampler& sampler, WatchRules rules)
    : rules_(rules),
      sampler_(sampler),
      extraction_(extractor),
      pipes_{make_pipe(), make_pipe()},
      logs_{LogWriter(folder / "stdout.log"), LogWriter(folder / "stderr.log")},
      pauses_(rules.under_scheduler, rules.pauses_children) {
  // A large pipe lets a chatty child go on while we read. Where it is refused, all still works.
  for (const Ends& pipe : pipes_) fcntl(pipe.ours.get(), F_SETPIPE_SZ, kPipeBytes);
}

void Watch::restart_clock() { clock_ = silence_ = Stopwatch(); }

bool Watch::read(size_t stream) {
  static std::array<char, kPipeBytes / 4> buffer;
  const std::string_view bytes = read_some(pipes_.at(stream).ours.get(), buffer).value_or("");
  if (bytes.empty()) return false;
  note_progress();
  logs_.at(stream).append(bytes);
  if (judges_output_) extraction_.feed(stream == 0 ? Stream::out : Stream::err, bytes);
  if (rules_.echo != nullptr) rules_.echo->add(stream, bytes);
  return true;
}

std::optional<Failure> Watch::reason_to_stop() const {
  if (interruption() != 0)
    return Failure{Outcome::cancelled, {NoticeCode::interrupted, "interrupted"}};
  if (rules_.timeout && elapsed() >= *rules_.timeout) {
    return Failure{
        Outcome::timeout,
        {NoticeCode::time_limit, "still running after " + format_duration(*rules_.timeout),
         "allow more with --timeout"}};
  }
  if (rules_.stall_timeout && silence_.elapsed() >= *rules_.stall_timeout) {
    return Failure{Outcome::timeout,
                   {NoticeCode::stall_limit, "silent for " + format_duration(*rules_.stall_timeout),
                    "if that is normal for it, raise --stall-timeout"}};
  }
  return std::nullopt;
}

void Watch::look_for_pause() {
  const std::optional<Seconds> pause = pauses_.check();
  if (!pause || interruption() != 0) return;
  clock_.leave_out(*pause);
  silence_.leave_out(*pause);
  if (!rules_.is_timed) return;
  if (rules_.may_start_again && elapsed() < kLongestRepeated)
    throw StartAgain("the trial was suspended");
  was_paused_ = true;
}

bool Watch::wait(std::vector<int> others, Seconds longest) {
  look_for_pause();
  stop_ = reason_to_stop();
  if (stop_) return false;
  Seconds sleep = std::min(longest, Sampler::kPeriod - unsampled_.elapsed());
  if (rules_.timeout) sleep = std::min(sleep, *rules_.timeout - elapsed());
  others.insert(others.begin(), {pipes_[0].ours.get(), pipes_[1].ours.get()});
  if (rules_.echo != nullptr && rules_.echo->write_some()) sleep = std::min(sleep, Seconds(0.01));
  pauses_.begin_sleep();
  const std::vector<bool> readable = wait_readable(others, sleep);
  look_for_pause();
  for (size_t stream = 0; stream < pipes_.size(); ++stream) {
    if (readable[stream]) read(stream);
  }
  if (unsampled_.elapsed() >= Sampler::kPeriod) {
    sampler_.sample();
    unsampled_ = Stopwatch();
  }
  return true;
}

void Watch::end_processes(const std::vector<pid_t>& spared) {
  end_descendants(spared, kGrace);
  // Bounded, since a process that is not ours may have been handed the pipe.
  for (size_t stream = 0; stream < pipes_.size(); ++stream) {
    for (int reads = 0; reads < 64 && read(stream);) ++reads;
  }
}

/// A shutdown or a scheduler signals all processes, so the child may have ended of that before our
/// own signal comes. A launcher that is told to end exits as if it had failed.
void Watch::wait_for_own_signal(const Ending& ending) const {
  const int code = ending.exit.value_or(Exit()).code;
  const bool was_told_to_end =
      code == 128 + SIGTERM || code == 128 + SIGHUP || code == 128 + SIGINT;
  Seconds patience{};
  if (rules_.under_scheduler ||
      ((code != 0 || rules_.is_users_program) && elapsed() > kSignalDelay))
    patience = kSignalDelay / 10;
  if (was_told_to_end || (rules_.under_scheduler && code != 0)) patience = kSignalDelay;
  for (const Stopwatch clock; interruption() == 0 && clock.elapsed() < patience;) {
    wait_readable({}, patience - clock.elapsed());
  }
}

void Watch::finish(const Ending& ending, Attempt& attempt) {
  for (LogWriter& log : logs_) {
    if (std::string warning = log.finish(); !warning.empty()) {
      attempt.warnings.push_back({NoticeCode::log_incomplete, warning});
    }
  }
  if (was_paused_) {
    attempt.warnings.push_back(
        {NoticeCode::suspended,
         "it was suspended, and times that it took itself may hold the pause", "run it again"});
  }
  // One that saves its state and exits with 0 was cut short all the same.
  if (!stop_) wait_for_own_signal(ending);
  if (!stop_ && interruption() != 0) stop_ = reason_to_stop();
  if (!stop_) {
    if (ending.exit) attempt.exit_code = ending.exit->code;
    return extraction_.finish(ending, attempt);
  }
  // One rank can run out of memory and leave the others waiting until the time is up.
  Attempt logged{.trial = attempt.trial};
  const bool ran_out_of_time = stop_->reason.code == NoticeCode::time_limit;
  extraction_.finish({.exit = Exit{1, 0}, .ran_out_of_time = ran_out_of_time}, logged);
  if (stop_->outcome == Outcome::timeout && logged.outcome == Outcome::out_of_memory) {
    stop_ = Failure{logged.outcome, logged.reason};
  } else if (ran_out_of_time && std::ranges::any_of(logged.metrics, [](const Metric& metric) {
               return metric.value.has_value();
             })) {
    attempt.metrics = std::move(logged.metrics);
    std::ranges::move(logged.warnings, std::back_inserter(attempt.warnings));
  }
  attempt.fail(*stop_);
}

}  // namespace trainmark
