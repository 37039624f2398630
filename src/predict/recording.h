#pragma once

#include "core/notice.h"
#include "predict/extrapolation.h"
#include "training/point.h"

namespace trainmark {

/// Why the trace of this trial does not tell its time; nothing if it does.
[[nodiscard]] std::optional<Notice> why_not_timed(const Trial& trial);

/// The step of a model of `layers` layers at any batch, from the traces that `extrapolate` takes.
///
/// Two batches run the same operations in the same order, so each size is a line through its two
/// values. The count of each operation is a line in the depth. Where two batches ran different
/// operations, their counts are lines in the batch too. `gradient_bytes` is what DDP averages.
[[nodiscard]] StepRecord record_of(const std::vector<Trace>& traces, int64_t layers,
                                   const TrainingPoint& point, double gradient_bytes);

// What a layout that is no pipeline does on `to` devices, from what it did on `from`. Only the
// data-parallel groups and the shards change their size.

[[nodiscard]] StepRecord resized(StepRecord record, const Layout& layout, int64_t from, int64_t to);
[[nodiscard]] Forecast resized(Forecast forecast, const Layout& layout, int64_t from, int64_t to);

}  // namespace trainmark
