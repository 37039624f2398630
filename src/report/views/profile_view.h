#pragma once

#include "report/charts/chart.h"
#include "report/views/view.h"

namespace trainmark {

/// The parts of a step for the scripts that deserve a closer look: all of a few, else the best.
/// It has no bars where no script was measured.
[[nodiscard]] StackedChart step_parts(const Result& result, const Labels& labels);

/// Those bars with their figures.
[[nodiscard]] std::optional<Section> parts_section(const Result& result, const Labels& labels);

/// How fast the best scripts are, and the advice for them.
[[nodiscard]] std::vector<Statement> profile_answer(const Result& result, const Labels& labels);

}  // namespace trainmark
