#pragma once

// A prediction is good to some tenths, so it is written with few digits, and never without a range.

#include "core/metric.h"

namespace trainmark {

/// "1,230", "14.2 h", "2.13 s"; "-" without a value.
[[nodiscard]] std::string format_predicted(const Metric& metric);

/// "1,000 to 1,500".
[[nodiscard]] std::string format_range(const Metric& metric);

/// "14 h (12 h to 18 h)".
[[nodiscard]] std::string describe_prediction(const Metric& metric);

}  // namespace trainmark
