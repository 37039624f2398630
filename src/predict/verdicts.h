#pragma once

#include <optional>

#include "core/forecast.h"
#include "core/notice.h"

namespace trainmark {

// What `fit` concludes from a forecast: by the emulator's verdicts where it is emulated, and else
// by its margin.
//
// Live tensors grow in a line with the batch, but what the allocator wastes does not: a batch of 7
// can fail where 8 runs. So the trace only brackets the largest batch. The emulator bisects the
// bracket, and then tries a tenth more than the largest that ran, in case it stopped at such a gap.

/// The warning of a trial that the margin answers for.
[[nodiscard]] Notice not_emulated(const std::string& reason);

/// Null for a batch that has not been emulated.
[[nodiscard]] const BatchVerdict* verdict_at(const Forecast& forecast, int64_t batch);

/// Whether the batch has to be emulated before `is_predicted_to_fit` can answer for it.
[[nodiscard]] bool needs_verdict(const Forecast& forecast, int64_t batch);

[[nodiscard]] bool is_predicted_to_fit(const Forecast& forecast, int64_t batch);

/// The next batch to emulate in search of the largest; nothing once that is known.
[[nodiscard]] std::optional<int64_t> next_batch_to_emulate(const Forecast& forecast);

/// 0 if none. By verdicts, it is exact up to 99 and within 2% beyond.
[[nodiscard]] int64_t largest_fitting_batch(const Forecast& forecast);

/// The smallest batch above the largest that is known not to fit.
[[nodiscard]] int64_t smallest_failing_batch(const Forecast& forecast);

/// Whether the batch's live tensors alone are too large, so that no allocator could run it.
[[nodiscard]] bool exceeds_any_allocator(const Forecast& forecast, int64_t batch);

}  // namespace trainmark
