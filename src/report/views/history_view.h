#pragma once

#include <string>

#include "analysis/compare/history.h"
#include "report/formats/table.h"

namespace trainmark {

/// In any format but JUnit.
[[nodiscard]] std::string render_history(const History& history, const Style& style);

}  // namespace trainmark
