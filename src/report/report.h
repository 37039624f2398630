#pragma once

#include <string>
#include <vector>

#include "analysis/result.h"
#include "report/formats/table.h"

namespace trainmark {

/// The axes of a pivot table, from --rows and --columns. Both empty: the run's default view.
struct PivotAxes {
  std::vector<std::string> rows;
  std::vector<std::string> columns;
};

/// The axes in the suite's own spelling. Throws InputError for one that it lacks.
[[nodiscard]] PivotAxes checked_axes(PivotAxes axes, const Suite& suite);

/// The whole report in any format.
[[nodiscard]] std::string render_report(const Result& result, const Style& style,
                                        const PivotAxes& axes = {});

}  // namespace trainmark
