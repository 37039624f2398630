#pragma once

#include "analysis/result.h"
#include "cli/command.h"

namespace trainmark {

[[nodiscard]] Flag verbose_flag();

/// The output flags, and those that shape a report: --rows, --columns and --plots.
[[nodiscard]] Flags report_flags();

/// Throws InputError for report flags that `show_result` would refuse, before time is spent.
void check_report_flags(const Arguments& arguments, const Suite& suite);

/// Renders the result as the report flags say, and delivers it.
void show_result(const Arguments& arguments, const Result& result);

/// Writes the table to standard error, for a command whose result is something else.
void show_aside(const Result& result);

/// Refuses a pivot table that would be too large, before its trials run.
void check_pivot_size(const Arguments& arguments, const Suite& suite);

}  // namespace trainmark
