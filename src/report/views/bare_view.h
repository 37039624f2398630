#pragma once

#include <string>
#include <vector>

#include "report/views/view.h"

namespace trainmark {

/// A view that is about no single run, as a table, Markdown or a page. Only a page shows the
/// charts.
[[nodiscard]] std::string render_view(const View& view, const Style& style,
                                      const std::vector<std::string>& charts);

/// "+4.2%", "-12%"; empty for nothing.
[[nodiscard]] std::string format_change(std::optional<double> percent);

/// All digits, for CSV; empty for nothing.
[[nodiscard]] std::string format_exactly(std::optional<double> value);

}  // namespace trainmark
