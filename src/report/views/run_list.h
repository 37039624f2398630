#pragma once

#include <string>
#include <vector>

#include "report/formats/table.h"
#include "store/store.h"

namespace trainmark {

/// What `list` prints: a table, Markdown, CSV or JSON.
[[nodiscard]] std::string render_run_list(const std::vector<RunSummary>& runs, const Style& style);

}  // namespace trainmark
