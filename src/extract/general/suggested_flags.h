#pragma once

#include "extract/general/step_table.h"

namespace trainmark {

// Where a log is ambiguous, the hint offers a `--metric` flag for each way to read it.

/// A pattern that matches this text, with any number of spaces for each run of them.
[[nodiscard]] std::string pattern_for(std::string_view text);

/// The start of a pattern: a word that `line` has and `other` lacks. Empty if there is none.
[[nodiscard]] std::string distinguishing_start(std::string_view line, std::string_view other);

/// The flag that reads the column as this metric. Its pattern begins with `start`.
[[nodiscard]] std::string metric_flag(const StepTable::Column& column, std::string_view metric,
                                      std::string_view start = {});

/// The same, with the usual name for the column's rate or step time.
[[nodiscard]] std::string speed_flag(const StepTable::Column& column, std::string_view start = {});

}  // namespace trainmark
