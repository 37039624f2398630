#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/compare/matching.h"

namespace trainmark {

/// Something in the two runs' environments that is not the same. Absent is empty.
struct SettingDifference {
  std::string name;
  std::string base;
  std::string next;
};

/// The command lines are among them, as "flags".
[[nodiscard]] std::vector<SettingDifference> environment_differences(const RunInfo& base,
                                                                     const RunInfo& next);

/// Nothing where the hardware is the same, or unknown.
[[nodiscard]] std::optional<std::string> hardware_warning(const Result& base, const Result& next,
                                                          const std::vector<Match>& matches);

/// "torch: 2.5.1 then, 2.6.0 now", for each entry that differs.
[[nodiscard]] std::vector<std::string> environment_changes(const Properties& then,
                                                           const Properties& now);

}  // namespace trainmark
