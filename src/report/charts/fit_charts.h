#pragma once

#include <vector>

#include "analysis/result.h"
#include "report/charts/chart.h"

namespace trainmark {

/// Each predicted trial's memory by part, against the capacity of its device. Many trials take
/// several charts.
[[nodiscard]] std::vector<StackedChart> fit_memory_charts(const Result& result);

/// The predicted speed of the trials that fit. It may have no bars.
[[nodiscard]] BarChart fit_speed_chart(const Result& result);

}  // namespace trainmark
