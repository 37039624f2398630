#pragma once

#include "base/json_fwd.h"

namespace trainmark {

/// Prices stored records under other constants than our own, for the benchmark that fits them.
///
/// The question has `records`, `constants` (a list of changes to data/pricing.json) and `steps`.
/// A step has its `record` by number, with the `layout` and `recorded_devices` of that, and its own
/// `gpu`, `devices`, `batch` and `accumulate`. The answer has, for each set of constants, each
/// step's seconds with the two ends of its range; null for a step that cannot be priced.
[[nodiscard]] Json reprice(const Json& question);

}  // namespace trainmark
