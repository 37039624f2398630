#include "probe/sampler.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <thread>

#include "os/clock.h"
#include "os/process_tree.h"
#include "probe/cpu_watch.h"
#include "probe/gpu_watch.h"

namespace trainmark {
namespace {

/// The share of a core that sampling may take.
constexpr double kBudget = 0.005;
constexpr Seconds kCleanUp{1};

Seconds thread_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

struct Sampler::State {
  CpuWatch cpu;
  std::unique_ptr<GpuDriver> driver;  ///< Opened by the first attempt that may use a GPU.
  std::optional<GpuWatch> gpus;
  std::optional<Notice> occupant;
  std::optional<std::set<pid_t>> others;  ///< Who was on the GPUs before the last attempt.
  bool needs_gpus = false;
  std::vector<pid_t> idle;
  Stopwatch watch;
  double from = 0;
  Stopwatch since_from;  ///< The window's length must not jump with the clock.
  std::optional<double> to;
  Seconds debt{};  ///< Processor time spent beyond the budget.
};

Sampler::Sampler() : state_(std::make_unique<State>()) {}
Sampler::~Sampler() = default;

std::optional<Notice> Sampler::begin(const DeviceUse& use, const std::vector<pid_t>& idle) {
  State& state = *state_;
  state.gpus.reset();
  if (use.kind != DeviceUse::Kind::cpu) {
    if (!state.driver) state.driver = open_gpu_driver();
    // A driver lists our last attempt's processes for a moment after they have gone.
    for (const Stopwatch clock; !state.driver->gpus.empty();) {
      const std::set<pid_t> now =
          state.gpus.emplace(*state.driver, use, in_pid_namespace()).earlier_processes();
      if (!state.others || std::ranges::includes(*state.others, now) ||
          clock.elapsed() > kCleanUp) {
        state.others = now;
        break;
      }
      std::this_thread::sleep_for(kCleanUp / 50);
    }
  }
  state.needs_gpus = use.kind == DeviceUse::Kind::gpu;
  state.occupant = state.gpus ? state.gpus->occupant() : std::nullopt;
  state.idle = idle;
  state.debt = {};
  state.watch = {};
  state.from = unix_now();
  state.since_from = {};
  state.to.reset();
  state.cpu.begin(use, idle);
  return state.occupant;
}

void Sampler::sample() {
  State& state = *state_;
  state.debt = std::max(Seconds(0), state.debt - kBudget * kPeriod);
  if (state.debt > Seconds(0)) return;
  const Seconds start = thread_time();
  std::vector<pid_t> ours = descendants_of(getpid());
  std::erase_if(ours,
                [&](pid_t pid) { return std::count(state.idle.begin(), state.idle.end(), pid); });
  if (!state.needs_gpus) state.cpu.sample(ours);
  if (state.gpus) state.gpus->sample(ours);
  state.debt = thread_time() - start;
}

void Sampler::begin_steady() {
  State& state = *state_;
  state.from = unix_now();
  state.since_from = {};
  state.to.reset();
  if (state.gpus) state.gpus->open_window(state.watch.elapsed());
  if (!state.needs_gpus) state.cpu.open_window(state.watch.elapsed(), descendants_of(getpid()));
}

void Sampler::end_steady() {
  State& state = *state_;
  if (state.to) return;
  state.to = state.from + state.since_from.elapsed().count();
  if (state.gpus) state.gpus->close_window(state.watch.elapsed());
  if (state.needs_gpus) return;
  // Without a list of children from the kernel, finding descendants takes longer than a no-op.
  const Seconds now = state.watch.elapsed();
  state.cpu.close_window(
      now, now < CpuWatch::kShortestWindow ? std::vector<pid_t>() : descendants_of(getpid()));
}

Telemetry Sampler::finish(std::optional<Bytes> peak_resident) {
  State& state = *state_;
  end_steady();
  const auto on_gpus = state.gpus ? state.gpus->finish(state.watch.elapsed()) : std::nullopt;
  // PyTorch may reach a GPU that no driver of ours shows, and then nothing is known.
  Telemetry telemetry = on_gpus.value_or(Telemetry());
  if (!on_gpus && !state.needs_gpus) {
    telemetry = state.cpu.finish(peak_resident);
    if (!telemetry.intruder) telemetry.intruder = state.occupant;
  }
  telemetry.from = state.from;
  telemetry.to = state.to.value_or(state.from);
  return telemetry;
}

}  // namespace trainmark
