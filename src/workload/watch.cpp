#include "workload/watch.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "os/process_tree.h"
#include "os/signals.h"

namespace trainmark {
namespace {

constexpr size_t kPipeBytes = size_t{1} << 20U;
constexpr Seconds kGrace{2};
constexpr Seconds kSignalDelay{1};

}  // namespace

Watch::Watch(const Path& folder, const Extractor& extractor, Sampler& sampler, WatchRules rules)
    : rules_(rules),
      sampler_(sampler),
      extraction_(extractor),
      pipes_{make_pipe(), make_pipe()},
      logs_{LogWriter(folder / "stdout.log"), LogWriter(folder / "stderr.log")} {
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
  if (rules_.echo) static_cast<void>(write_all(STDERR_FILENO, bytes));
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

bool Watch::wait(std::vector<int> others, Seconds longest) {
  stop_ = reason_to_stop();
  if (stop_) return false;
  Seconds sleep = std::min(longest, Sampler::kPeriod - unsampled_.elapsed());
  if (rules_.timeout) sleep = std::min(sleep, *rules_.timeout - elapsed());
  others.insert(others.begin(), {pipes_[0].ours.get(), pipes_[1].ours.get()});
  const std::vector<bool> readable = wait_readable(others, sleep);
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

void Watch::finish(const Ending& ending, Attempt& attempt) {
  for (LogWriter& log : logs_) {
    if (std::string warning = log.finish(); !warning.empty()) {
      attempt.warnings.push_back({NoticeCode::log_incomplete, warning});
    }
  }
  // A scheduler signals all of a job, children first, so the child may have ended of it before our
  // own signal comes. One that saves its state and exits with 0 was cut short all the same.
  const bool failed = ending.exit && ending.exit->code != 0;
  if (!stop_ && rules_.under_scheduler) {
    const Seconds patience = failed ? kSignalDelay : kSignalDelay / 10;
    for (const Stopwatch clock; interruption() == 0 && clock.elapsed() < patience;) {
      wait_readable({}, patience - clock.elapsed());
    }
  }
  if (!stop_ && interruption() != 0 && (failed || rules_.under_scheduler)) stop_ = reason_to_stop();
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
