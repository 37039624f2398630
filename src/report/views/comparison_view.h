#pragma once

#include <string>

#include "analysis/compare/comparison.h"
#include "report/formats/table.h"

namespace trainmark {

/// What the user called the two runs.
struct SideNames {
  std::string base;
  std::string next;
};

/// In any format. A table leaves the warnings to standard error.
[[nodiscard]] std::string render_comparison(const Comparison& comparison, const SideNames& names,
                                            const Style& style);

}  // namespace trainmark
