#pragma once

#include <string>

#include "analysis/compare/comparison.h"
#include "base/json_fwd.h"
#include "report/formats/table.h"

namespace trainmark {

/// What the user called the two runs.
struct SideNames {
  std::string base;
  std::string next;
};

constexpr std::string_view kLegendOfTurns =
    "A change with its 95% interval comes from the ratios within rounds, which are surer than the "
    "two medians beside it.";

/// "-5.1%", or after turns "-5.1% [-6.0%, -4.2%]".
[[nodiscard]] std::string describe_change(const Difference& difference);

/// The fields that a difference has only after turns.
[[nodiscard]] Json turns_json(const Difference& difference);

/// In any format. A table leaves the warnings to standard error.
[[nodiscard]] std::string render_comparison(const Comparison& comparison, const SideNames& names,
                                            const Style& style);

}  // namespace trainmark
