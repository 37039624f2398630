#include "workload/pause_watch.h"

#include <algorithm>
#include <ctime>
#include <utility>

#include "os/process_tree.h"
#include "os/signals.h"

namespace trainmark {
namespace {

/// Mere load does not keep us from waking for so long.
constexpr Seconds kLongestGap{5};
constexpr Seconds kShortestUnsignalled{1};

/// How long the machine has slept since it started. The monotonic clock leaves that out.
Seconds time_slept() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec) -
         Seconds(monotonic_now());
}

}  // namespace

PauseWatch::PauseWatch(bool under_scheduler, bool pauses_children)
    : under_scheduler_(under_scheduler),
      pauses_children_(pauses_children),
      continuations_(continuations()),
      slept_(time_slept()) {
  static_cast<void>(was_child_continued());
}

bool PauseWatch::has_descendant_gone_on() {
  // Each look reads a file for every thread, so it gets a thousandth of the time.
  if (!saw_stopped_ && since_look_.elapsed() < std::max(Seconds(0.5), 1000 * cost_of_look_))
    return false;
  since_look_ = Stopwatch();
  const std::clock_t start = std::clock();
  const bool was_stopped = std::exchange(saw_stopped_, is_any_descendant_stopped());
  cost_of_look_ = Seconds(static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  return was_stopped && !saw_stopped_;
}

std::optional<Seconds> PauseWatch::check() {
  obey_suspension();
  const Seconds gap = std::exchange(since_check_, {}).elapsed();
  const bool overslept = std::exchange(is_asleep_, false) && since_sleep_.elapsed() > kLongestGap;
  const bool was_continued = std::exchange(continuations_, continuations()) != continuations();
  if (was_continued && (!under_scheduler_ || gap > kShortestUnsignalled)) return gap;
  if (overslept) return gap;
  const Seconds slept_before = std::exchange(slept_, time_slept());
  const bool has_slept = slept_ - slept_before > kShortestUnsignalled;
  if (has_slept || (!pauses_children_ && (was_child_continued() || has_descendant_gone_on())))
    return Seconds(0);
  return std::nullopt;
}

}  // namespace trainmark
