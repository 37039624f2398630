#include "workload/command/command_runner.h"

#include <sys/stat.h>

#include <thread>

#include "base/text.h"
#include "core/command_line.h"
#include "core/metric_table.h"
#include "workload/command/command_start.h"

namespace trainmark {
namespace {

/// Changes when the file is written. It is held against itself only, never against our clock,
/// which may jump, or differ from a file server's.
using Stamp = std::tuple<ino_t, off_t, time_t, long>;

std::optional<Stamp> stamp_of(const std::string& file) {
  struct stat status {};
  if (stat(file.c_str(), &status) != 0) return std::nullopt;
  return Stamp{status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

/// Files are stamped by a clock that ticks: every few milliseconds, or on some disks every second.
void wait_for_next_tick(const Stamp& stamp) {
  std::this_thread::sleep_for(Seconds(std::get<3>(stamp) == 0 ? 1 : 0.01));
}

}  // namespace

std::optional<Telemetry> CommandRunner::run(const AttemptContext& context, Attempt& attempt) {
  const CommandWorkload& command = *context.workload().command();
  Watch& watch = context.watch;
  const auto telemetry = [&](std::optional<Bytes> peak_resident) {
    return context.placement.telemetry(attempt, context.sampler.finish(peak_resident));
  };
  std::string results_file = command.metrics.results_file;
  if (!results_file.empty()) {
    results_file = Path(command.directory) /
                   replace_all(results_file, kOutputDir, output_dir_of(context, attempt));
  }
  const std::optional<Stamp> earlier = stamp_of(results_file);
  if (earlier) wait_for_next_tick(*earlier);

  const std::unique_ptr<Process> process = start_command(context, attempt);
  if (!process) return telemetry(std::nullopt);
  while (!process->poll() && watch.wait()) {
  }
  Ending ending{process->poll(), results_file};
  const Seconds wall = watch.elapsed();
  watch.end_processes(context.spared);

  ending.results_file_is_old = earlier && stamp_of(results_file) == earlier;
  watch.finish(ending, attempt);
  if (attempt.outcome == Outcome::ok && find_metric(attempt.metrics, "wall_seconds") == nullptr) {
    attempt.metrics.push_back(standard_metric("wall_seconds", wall.count()));
  }
  return telemetry(process->peak_resident());
}

}  // namespace trainmark
