#pragma once

#include "analysis/result.h"
#include "cli/command.h"
#include "core/suite.h"

namespace trainmark {

/// The flags of `model` that `fit` takes and has no use for.
[[nodiscard]] std::vector<std::string> flags_idle_in_fit();

/// Warns of each typed flag that changes nothing in this run. They are not refused, so that one
/// command line can serve `model` and `fit`, or several models.
void warn_of_idle_flags(const Arguments& arguments, const Suite& suite);

/// The same for --price, since only the results tell whether a command counts its tokens.
void warn_of_idle_price(const Arguments& arguments, const Result& result);

/// The same for flags that the format of the output has no use for.
void warn_of_idle_output_flags(const Arguments& arguments);

}  // namespace trainmark
