#include "core/forecast.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"

namespace trainmark {
namespace {

/// Bounded, so that an absurd batch neither overflows nor wraps round to a size that fits.
Bytes whole_bytes(double bytes) {
  constexpr double kMost = 1e18;
  return {static_cast<uint64_t>(std::round(std::clamp(bytes, 0.0, kMost)))};
}

}  // namespace

PhaseForecast Forecast::fullest(int64_t batch) const {
  if (batch == 1 && single) return *single;
  const auto most = std::max_element(
      phases.begin(), phases.end(),
      [&](const PhaseForecast& a, const PhaseForecast& b) { return a.at(batch) < b.at(batch); });
  return most == phases.end() ? PhaseForecast{} : *most;
}

Bytes Forecast::peak(int64_t batch) const { return whole_bytes(fullest(batch).at(batch)); }

Bytes Forecast::reserve(int64_t batch) const {
  const double block = block_bytes_per_sample * static_cast<double>(batch);
  return whole_bytes(fixed_reserve.value() + reserve_share * peak(batch).value() +
                     block_share * block);
}

Bytes Forecast::needed(int64_t batch) const { return {peak(batch).count + reserve(batch).count}; }

int64_t Forecast::largest_batch() const {
  int64_t largest = 0;
  for (int64_t stride = int64_t{1} << 30U; stride > 0; stride /= 2) {
    if (fits(largest + stride)) largest += stride;
  }
  return largest;
}

// clang-format off
TRAINMARK_JSON_FIELDS(BatchLine, FIELD(fixed) FIELD(per_sample))
TRAINMARK_JSON_FIELDS(PhaseForecast,
  FIELD(name) FIELD(fixed_bytes) FIELD(bytes_per_sample)
  FIELD(weight_bytes) FIELD(gradient_bytes) FIELD(optimizer_bytes) FIELD(logits) FIELD(saved))
TRAINMARK_JSON_FIELDS(BatchVerdict,
  FIELD(batch) FIELD(fits) FIELD(allocated) FIELD(reserved) FIELD(steps) FIELD(flushes)
  FIELD(invented_reads) FIELD(convolves) FIELD(offloaded)
  FIELD(held) FIELD(largest_input) FIELD(is_uniform) FIELD(where))
TRAINMARK_JSON_FIELDS(Forecast,
  FIELD(phases) FIELD(capacity) FIELD(fixed_reserve) FIELD(reserve_share)
  FIELD(parameter_count) FIELD(trainable_parameter_count) FIELD(single)
  FIELD(block_bytes_per_sample) FIELD(block_share) FIELD(outside) FIELD(is_emulated)
  FIELD(verdicts) FIELD(offloaded))
// clang-format on

}  // namespace trainmark
