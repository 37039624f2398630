#include "probe/cpu_watch.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "os/process_status.h"
#include "probe/system_files.h"

namespace trainmark {
namespace {

/// The time of a process that ends passes to whoever reaps it, so the sum never falls.
Seconds processor_time(const std::vector<pid_t>& descendants) {
  rusage reaped{};
  getrusage(RUSAGE_CHILDREN, &reaped);
  Seconds total{};
  for (const timeval& time : {reaped.ru_utime, reaped.ru_stime}) {
    total += std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
  }
  for (const pid_t pid : descendants) total += status_of(pid).processor_time;
  return total;
}

/// The user, nice and system time of these cores, with which their lines in /proc/stat begin.
Seconds busy_time(const std::vector<int>& cores) {
  const std::string stat = read_trimmed(system_path("proc/stat"));
  int64_t ticks = 0;
  for (const int core : cores) {
    std::vector<std::string> words = split_list(text_field(stat, fmt::format("cpu{}", core)), ' ');
    words.resize(3);
    for (const std::string& word : words) ticks += parse_integer(word).value_or(0);
  }
  return Seconds(static_cast<double>(ticks) / static_cast<double>(sysconf(_SC_CLK_TCK)));
}

Seconds throttled_time(const CpuQuota& quota) {
  const std::string statistics = read_trimmed(quota.statistics);
  return std::chrono::microseconds(number_field(statistics, "throttled_usec").value_or(0)) +
         std::chrono::nanoseconds(number_field(statistics, "throttled_time").value_or(0));
}

/// The share of the cores that others took. They are in the way only when the cores are nearly
/// full.
std::optional<double> share_of_others(double everyone, double ours, double cores) {
  if (everyone < 0.8 * cores || everyone - ours < 0.25 * cores) return std::nullopt;
  return std::min(1., (everyone - ours) / cores);
}

}  // namespace

NeighbourWatch::NeighbourWatch(std::vector<pid_t> ours)
    : cores_(allowed_cores()),
      pids_(std::move(ours)),
      ours_(processor_time(pids_)),
      everyone_(busy_time(cores_)) {}

bool NeighbourWatch::were_in_the_way() const {
  const Seconds length = clock_.elapsed();
  return share_of_others((busy_time(cores_) - everyone_) / length,
                         (processor_time(pids_) - ours_) / length,
                         static_cast<double>(cores_.size()))
      .has_value();
}

CpuWatch::CpuWatch()
    : name_(cpu_name()), cores_(allowed_cores()), memory_(usable_memory()), quota_(cpu_quota()) {
  const Path overheats = system_path(
      fmt::format("sys/devices/system/cpu/cpu{}/thermal_throttle/package_throttle_count",
                  cores_.empty() ? 0 : cores_.front()));
  if (read_counter(overheats)) overheats_ = overheats;
  // The counters cover whole packages, so they say nothing of a share of the cores.
  const auto online = static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN));
  if (static_cast<double>(cores_.size()) >= online && (!quota_ || quota_->cores >= online)) {
    energy_.emplace();
  }
}

void CpuWatch::begin(const DeviceUse& use, const std::vector<pid_t>& descendants) {
  use_ = use;
  peak_.reset();
  open_window(Seconds(0), descendants);
}

void CpuWatch::sample(const std::vector<pid_t>& ours) {
  for (const pid_t pid : ours) {
    const auto kibibytes = number_field(read_trimmed(fmt::format("/proc/{}/status", pid)), "VmHWM");
    if (kibibytes) peak_ = std::max(peak_, std::optional(Bytes{*kibibytes * 1024}));
  }
  if (energy_) static_cast<void>(energy_->joules());  // So that no wrap-around is missed.
}

CpuWatch::Totals CpuWatch::read_totals(Seconds now, const std::vector<pid_t>& descendants) {
  return {.at = now,
          .ours = processor_time(descendants),
          .everyone = use_.kind == DeviceUse::Kind::gpu ? Seconds(0) : busy_time(cores_),
          .throttled = quota_ ? throttled_time(*quota_) : Seconds(0),
          .overheats = overheats_ ? read_counter(*overheats_).value_or(0) : 0,
          .joules = energy_ ? energy_->joules() : std::nullopt};
}

void CpuWatch::open_window(Seconds now, const std::vector<pid_t>& descendants) {
  opened_ = read_totals(now, descendants);
  closed_.reset();
}

void CpuWatch::close_window(Seconds now, const std::vector<pid_t>& descendants) {
  if (!closed_)
    closed_ = now - opened_.at < kShortestWindow ? opened_ : read_totals(now, descendants);
}

void CpuWatch::add_rates(const Totals& first, const Totals& last, Telemetry& telemetry) const {
  const Seconds length = last.at - first.at;
  const auto cores = static_cast<double>(cores_.size());
  const double ours = (last.ours - first.ours) / length;
  telemetry.utilization =
      std::clamp(ours / std::min(cores, quota_ ? quota_->cores : cores), 0., 1.);
  if (first.joules && last.joules && *last.joules > *first.joules) {
    telemetry.joules = *last.joules - *first.joules;
    telemetry.watts = *telemetry.joules / length.count();
  }
  if (const auto share = share_of_others((last.everyone - first.everyone) / length, ours, cores)) {
    const Notice busy{NoticeCode::cpu_busy,
                      fmt::format("other processes took {:.0f}% of the CPU", 100 * *share)};
    if (use_.kind == DeviceUse::Kind::cpu) {
      telemetry.intruder = busy;
    } else if (ours >= 0.1) {
      // A command that only waits may have handed its work to those others, as `docker run` does.
      telemetry.warnings.push_back(busy);
    }
  }
  if (quota_ && last.throttled - first.throttled >= 0.1 * length) {
    telemetry.warnings.push_back(
        {NoticeCode::cpu_quota,
         fmt::format("the CPU was throttled by a cgroup's quota of {:g} cores: use no more threads "
                     "than that (OMP_NUM_THREADS)",
                     quota_->cores)});
  }
  if (last.overheats > first.overheats) {
    telemetry.warnings.push_back({NoticeCode::cpu_heat, "the CPU was throttled by heat"});
  }
}

Telemetry CpuWatch::finish(std::optional<Bytes> peak_resident) const {
  Telemetry telemetry{.hardware = name_, .peak_memory = std::max(peak_, peak_resident)};
  if (memory_) {
    telemetry.capacity =
        Bytes{memory_->count / static_cast<uint64_t>(std::max<int64_t>(use_.count, 1))};
  }
  if (closed_ && closed_->at > opened_.at) add_rates(opened_, *closed_, telemetry);
  return telemetry;
}

}  // namespace trainmark
