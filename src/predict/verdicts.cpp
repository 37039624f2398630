#include "predict/verdicts.h"

#include <algorithm>

namespace trainmark {
namespace {

constexpr int64_t kBeyondAnyBatch = int64_t{1} << 31U;
/// How far a trace may be too high: before any verdict, and once one has corrected it.
constexpr double kDoubtOfTrace = 1.05;
constexpr double kDoubtOfCorrectedTrace = 1.005;
constexpr int64_t kBatchesForOneOfDoubt = 50;

const BatchVerdict* largest_success(const Forecast& forecast) {
  const BatchVerdict* largest = nullptr;
  for (const BatchVerdict& each : forecast.verdicts) {
    if (each.fits && (largest == nullptr || each.batch > largest->batch)) largest = &each;
  }
  return largest;
}

}  // namespace

const BatchVerdict* verdict_at(const Forecast& forecast, int64_t batch) {
  const auto found = std::ranges::find(forecast.verdicts, batch, &BatchVerdict::batch);
  return found == forecast.verdicts.end() ? nullptr : &*found;
}

bool exceeds_any_allocator(const Forecast& forecast, int64_t batch) {
  if (batch >= kBeyondAnyBatch) return true;
  double live = forecast.peak(batch).value();
  const BatchVerdict* success = largest_success(forecast);
  if (success != nullptr && live > 0) {
    live *= std::min(1.0, success->allocated.value() / forecast.peak(success->batch).value());
  }
  const double doubt = success != nullptr ? kDoubtOfCorrectedTrace : kDoubtOfTrace;
  return live + forecast.outside.value() > doubt * forecast.capacity.value();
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
  if (failing - largest <= std::max<int64_t>(1, largest / kBatchesForOneOfDoubt)) {
    const int64_t tenth_more = largest + std::max<int64_t>(1, (largest + 9) / 10);
    return needs_verdict(forecast, tenth_more) ? std::optional(tenth_more) : std::nullopt;
  }
  int64_t next = (largest + failing) / 2;
  if (forecast.phases.empty()) {
    next = std::min(next, 4 * largest);  // There is no trace to bracket it.
  } else if (const int64_t likely = forecast.largest_batch(); likely < failing) {
    next = (std::max(largest, likely) + failing) / 2;
  }
  return std::clamp(next, largest + 1, failing - 1);
}

}  // namespace trainmark
