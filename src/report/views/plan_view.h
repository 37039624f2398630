#pragma once

#include "report/views/view.h"

namespace trainmark {

/// Fills the view with the answer of `plan`: a sentence, a table, and the caveats.
void describe_plans(const Result& result, View& view);

/// Cost against time, with a line for each GPU. It has no series if no plan fits.
[[nodiscard]] LineChart cost_chart(const Result& result);

}  // namespace trainmark
