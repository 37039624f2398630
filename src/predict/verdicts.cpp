#include "predict/verdicts.h"

#include <algorithm>

namespace trainmark {
namespace {

constexpr int64_t kBeyondAnyBatch = int64_t{1} << 31U;
/// How far a trace may be too high: before any verdict, and once one has corrected it.
constexpr double kDoubtOfTrace = 1.05;
constexpr double kDoubtOfCorrectedTrace = 1.005;
/// Bisection stops when the bracket is narrower than the batch divided by this: 2%.
constexpr int64_t kBracketDivisor = 50;

const BatchVerdict* largest_success(const Forecast& forecast, int64_t below = kBeyondAnyBatch) {
  const BatchVerdict* largest = nullptr;
  for (const BatchVerdict& each : forecast.verdicts) {
    if (!each.fits || each.batch >= below) continue;
    if (largest == nullptr || each.batch > largest->batch) largest = &each;
  }
  return largest;
}

/// An estimate of a batch's live tensors. It is the trace, scaled down if the largest batch that
/// ran allocated less than traced. Without a trace it is the line through the two largest batches
/// that ran, which is a lower bound beyond them, or 0 until there are two.
double live_bytes(const Forecast& forecast, int64_t batch) {
  const double traced = forecast.peak(batch).value();
  const BatchVerdict* last = largest_success(forecast);
  if (last == nullptr) return traced;
  const double allocated = last->allocated.value();
  if (traced > 0) return traced * std::min(1.0, allocated / forecast.peak(last->batch).value());
  const BatchVerdict* before = largest_success(forecast, last->batch);
  if (before == nullptr) return 0;
  const double slope =
      (allocated - before->allocated.value()) / static_cast<double>(last->batch - before->batch);
  return allocated + slope * static_cast<double>(batch - last->batch);
}

}  // namespace

Notice not_emulated(const std::string& reason) {
  return {NoticeCode::predicted_by_margin, "not run on the emulator: " + reason};
}

const BatchVerdict* verdict_at(const Forecast& forecast, int64_t batch) {
  const auto found = std::ranges::find(forecast.verdicts, batch, &BatchVerdict::batch);
  return found == forecast.verdicts.end() ? nullptr : &*found;
}

bool exceeds_any_allocator(const Forecast& forecast, int64_t batch) {
  if (batch >= kBeyondAnyBatch) return true;
  const double doubt =
      largest_success(forecast) != nullptr ? kDoubtOfCorrectedTrace : kDoubtOfTrace;
  return live_bytes(forecast, batch) + forecast.outside.value() > doubt * forecast.capacity.value();
}

bool needs_verdict(const Forecast& forecast, int64_t batch) {
  return forecast.is_emulated && verdict_at(forecast, batch) == nullptr &&
         !exceeds_any_allocator(forecast, batch);
}

bool is_predicted_to_fit(const Forecast& forecast, int64_t batch) {
  if (!forecast.is_emulated) return forecast.fits(batch);
  const BatchVerdict* verdict = verdict_at(forecast, batch);
  return verdict != nullptr && verdict->fits;
}

int64_t largest_fitting_batch(const Forecast& forecast) {
  if (!forecast.is_emulated) return forecast.largest_batch();
  const BatchVerdict* success = largest_success(forecast);
  return success != nullptr ? success->batch : 0;
}

int64_t smallest_failing_batch(const Forecast& forecast) {
  const int64_t largest = largest_fitting_batch(forecast);
  if (!forecast.is_emulated) return largest + 1;
  int64_t possible = largest;
  for (int64_t stride = kBeyondAnyBatch; stride > 0; stride /= 2) {
    if (!exceeds_any_allocator(forecast, possible + stride)) possible += stride;
  }
  int64_t failing = possible + 1;
  for (const BatchVerdict& each : forecast.verdicts) {
    if (each.batch > largest) failing = std::min(failing, each.batch);
  }
  return failing;
}

std::optional<int64_t> next_batch_to_emulate(const Forecast& forecast) {
  if (!forecast.is_emulated) return std::nullopt;
  const int64_t largest = largest_fitting_batch(forecast);
  const int64_t failing = smallest_failing_batch(forecast);
  if (failing - largest <= std::max<int64_t>(1, largest / kBracketDivisor)) {
    const int64_t tenth_more = largest + std::max<int64_t>(1, (largest + 9) / 10);
    return needs_verdict(forecast, tenth_more) ? std::optional(tenth_more) : std::nullopt;
  }
  if (failing == kBeyondAnyBatch && forecast.phases.empty()) return 8 * largest + 1;
  // The margin is cautious, so the answer is most likely above what it allows.
  // Without one, it is near where the line of live tensors ends; a failed batch says less.
  const int64_t near_end = verdict_at(forecast, failing) == nullptr ? failing * 3 / 4 : 0;
  const int64_t likely = forecast.phases.empty() ? near_end : forecast.largest_batch();
  const int64_t from = likely < failing ? std::max(largest, likely) : largest;
  return std::clamp((from + failing) / 2, largest + 1, failing - 1);
}

}  // namespace trainmark
