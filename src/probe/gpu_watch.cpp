#include "probe/gpu_watch.h"

#include <algorithm>

#include "base/text.h"
#include "probe/system_files.h"
#include "training/device_table.h"

namespace trainmark {
namespace {

std::string label(const Gpu& gpu) {
  return fmt::format("GPU {} ({})", gpu.index, gpu.uuid.empty() ? gpu.name : gpu.uuid);
}

Notice sharing(const Gpu& gpu, pid_t pid, bool may_name) {
  const std::string name = may_name ? read_trimmed(fmt::format("/proc/{}/comm", pid)) : "";
  return {NoticeCode::gpu_shared,
          fmt::format("another process (pid {}{}) used {}", pid,
                      name.empty() ? "" : ", " + printable(name), label(gpu))};
}

}  // namespace

void GpuWatch::Mean::add(std::optional<double> value) {
  sum += value.value_or(0);
  count += value ? 1 : 0;
}

std::optional<double> GpuWatch::Mean::value() const {
  return count > 0 ? std::optional(sum / static_cast<double>(count)) : std::nullopt;
}

GpuWatch::GpuWatch(const GpuDriver& driver, DeviceUse use, bool foreign_pids)
    : driver_(driver), use_(std::move(use)), foreign_pids_(foreign_pids) {
  VisibleGpus visible = visible_gpus(driver, use_.variables);
  uses_all_ = use_.kind == DeviceUse::Kind::gpu && visible.is_exact;
  if (uses_all_)
    visible.gpus.resize(std::min(visible.gpus.size(), static_cast<size_t>(use_.count)));
  for (const Gpu& gpu : visible.is_exact || visible.gpus.empty() ? visible.gpus : driver.gpus) {
    tracks_.push_back({gpu, driver.read(gpu)});
  }
  if (use_.kind != DeviceUse::Kind::gpu && !tracks_.empty()) {
    for (const Gpu& gpu : driver.gpus) {
      const auto is_it = [&](const Track& track) { return track.gpu.handle == gpu.handle; };
      if (std::ranges::none_of(tracks_, is_it)) tracks_.push_back({gpu, driver.read(gpu), true});
    }
  }
  open_window(Seconds(0));
}

std::optional<Notice> GpuWatch::occupant() const {
  const auto is_taken = [](const Track& track) {
    return !track.is_hidden && !track.before.processes.empty();
  };
  const auto is_free = [](const Track& track) {
    return !track.is_hidden && track.before.processes.empty();
  };
  const auto first = std::ranges::find_if(tracks_, is_taken);
  if (first == tracks_.end() || (!uses_all_ && std::ranges::any_of(tracks_, is_free)))
    return std::nullopt;
  return sharing(first->gpu, first->before.processes.front().pid, !foreign_pids_);
}

std::set<pid_t> GpuWatch::earlier_processes() const {
  std::set<pid_t> pids;
  for (const Track& track : tracks_) {
    if (track.is_hidden) continue;
    for (const GpuProcess& process : track.before.processes) pids.insert(process.pid);
  }
  return pids;
}

void GpuWatch::sample(const std::vector<pid_t>& ours) {
  ours_.insert(ours.begin(), ours.end());
  for (Track& track : tracks_) {
    const GpuReading reading = driver_.read(track.gpu);
    Bytes our_memory;
    size_t newcomers = 0;
    for (const GpuProcess& process : reading.processes) {
      const auto same = [&](const GpuProcess& other) { return other.pid == process.pid; };
      if (std::any_of(track.before.processes.begin(), track.before.processes.end(), same)) continue;
      if (ours_.contains(process.pid)) {
        track.held_ours = true;
        track.newcomers.erase(process.pid);
        our_memory.count += process.memory.value_or(Bytes{}).count;
      } else {
        ++track.newcomers[process.pid];
        ++newcomers;
      }
    }
    if (!ours.empty() && newcomers > ours.size()) track.had_more_than_ours = true;
    if (our_memory.count > 0) track.our_peak = std::max(track.our_peak, std::optional(our_memory));
    track.whole_peak = std::max(track.whole_peak, reading.used);
    if (closed_) continue;
    track.window.utilization.add(reading.utilization);
    track.window.watts.add(reading.watts);
    track.window.power_capped.add(reading.power_capped ? 1 : 0);
    if (!reading.slowdown.empty()) track.window.slowdown = reading.slowdown;
  }
}

void GpuWatch::open_window(Seconds now) {
  opened_ = now;
  closed_.reset();
  for (Track& track : tracks_) track.window = {.first_joules = driver_.joules(track.gpu)};
}

void GpuWatch::close_window(Seconds now) {
  if (closed_) return;
  closed_ = now;
  if (now - opened_ < kShortestWindow) return;
  for (Track& track : tracks_) track.window.last_joules = driver_.joules(track.gpu);
}

bool GpuWatch::pids_match() const {
  return !foreign_pids_ ||
         std::any_of(tracks_.begin(), tracks_.end(), [](const Track& t) { return t.held_ours; });
}

/// Where the driver lists no processes, a device counts as used if its memory rose during the
/// attempt.
bool GpuWatch::was_used(const Track& track) const {
  constexpr Bytes kLeastContext = mebibytes(128);
  if (track.held_ours || track.is_hidden) return track.held_ours;
  if (!track.newcomers.empty()) return !pids_match();
  return track.before.processes.empty() && track.whole_peak && track.before.used &&
         track.whole_peak->count >= track.before.used->count + kLeastContext.count;
}

std::optional<Notice> GpuWatch::intruder_on(const Track& track) const {
  if (!track.before.processes.empty()) {
    return sharing(track.gpu, track.before.processes.front().pid, !foreign_pids_);
  }
  if (!pids_match()) {
    if (!track.had_more_than_ours) return std::nullopt;
    return Notice{NoticeCode::gpu_shared,
                  fmt::format("more processes used {} than the attempt had", label(track.gpu))};
  }
  for (const auto& [pid, sightings] : track.newcomers) {
    // One that was seen only once may have been ours, born after our processes were listed.
    if (sightings > 1) return sharing(track.gpu, pid, !foreign_pids_);
  }
  return std::nullopt;
}

void GpuWatch::add_memory(const std::vector<const Track*>& used, Telemetry& telemetry) const {
  bool whole = false;
  for (const Track* track : used) {
    std::optional<Bytes> peak = track->our_peak;
    if (!peak && track->whole_peak && was_used(*track)) {
      peak = track->whole_peak;
      whole = true;
    }
    telemetry.peak_memory = std::max(telemetry.peak_memory, peak);
    if (track->gpu.memory && (!telemetry.capacity || track->gpu.memory < telemetry.capacity)) {
      telemetry.capacity = track->gpu.memory;
    }
  }
  if (whole) {
    telemetry.warnings.push_back(
        {NoticeCode::whole_device_memory,
         "the driver does not show this attempt's own GPU memory, as is usual in a container: "
         "device memory is that of the whole device"});
  }
}

/// Nothing unless the attempt had each of its cards to itself, and each was measured.
std::optional<double> GpuWatch::joules_of(const std::vector<const Track*>& used, Seconds length) {
  std::map<size_t, std::vector<const Track*>> cards;
  for (const Track* track : used) cards[track->gpu.card].push_back(track);
  double total = 0;
  for (const auto& [card, devices] : cards) {
    const Gpu& gpu = devices.front()->gpu;
    if (gpu.is_partition || devices.size() != gpu.devices_per_card) return std::nullopt;
    std::optional<double> joules;
    for (const Track* track : devices) {
      const Window& window = track->window;
      if (window.first_joules && window.last_joules > window.first_joules) {
        joules = window.last_joules.value_or(0) - *window.first_joules;
      } else if (const auto watts = window.watts.value()) {
        joules = *watts * length.count();
      }
    }
    if (!joules) return std::nullopt;
    total += *joules;
  }
  return total;
}

std::optional<Telemetry> GpuWatch::finish(Seconds now) {
  close_window(now);
  Telemetry telemetry;
  std::vector<const Track*> used;
  std::vector<Gpu> gpus;
  Mean utilization;
  for (const Track& track : tracks_) {
    if (!uses_all_ && !was_used(track)) continue;
    used.push_back(&track);
    gpus.push_back(track.gpu);
    if (track.is_hidden) {
      telemetry.warnings.push_back(
          {NoticeCode::other_gpu,
           fmt::format("it ran on {}, which was not given to it", label(track.gpu)),
           "its launcher replaces CUDA_VISIBLE_DEVICES, as deepspeed does with --num_gpus or "
           "--include; "
           "with --jobs, trials then share a GPU"});
    }
    if (!track.gpu.uuid.empty()) telemetry.uuids.push_back(track.gpu.uuid);
    if (!telemetry.intruder) telemetry.intruder = intruder_on(track);
    utilization.add(track.window.utilization.value());
    // Touching the cap now and then costs little.
    const bool capped = track.window.power_capped.value() >= 0.5;
    if (capped || !track.window.slowdown.empty()) {
      telemetry.warnings.push_back(
          {NoticeCode::gpu_throttled,
           fmt::format(
               "{} was throttled by {}", label(track.gpu),
               track.window.slowdown.empty() ? "a lowered power cap" : track.window.slowdown)});
    }
  }
  if (used.empty()) {
    return use_.kind == DeviceUse::Kind::gpu ? std::optional(telemetry) : std::nullopt;
  }
  telemetry.hardware = list_distinct(gpus, &Gpu::name);
  telemetry.gpus = static_cast<int64_t>(gpus.size());
  add_memory(used, telemetry);
  const DeviceModel* model = find_device_model(telemetry.hardware);
  if (model != nullptr && !gpus.front().is_partition) {
    telemetry.peak_flops = model->peak_flops(use_.precision);
  }
  const Seconds length = closed_.value_or(now) - opened_;
  if (length >= kShortestWindow) {
    if (utilization.count == used.size()) telemetry.utilization = utilization.value();
    telemetry.joules = joules_of(used, length);
    if (telemetry.joules) telemetry.watts = *telemetry.joules / length.count();
  }
  return telemetry;
}

}  // namespace trainmark
