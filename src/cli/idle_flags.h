#pragma once

#include "cli/command.h"
#include "core/suite.h"

namespace trainmark {

/// Warns of each typed flag that changes nothing in this run. They are not refused, so that one
/// command line can serve `model` and `fit`, or several models.
void warn_of_idle_flags(const Arguments& arguments, const Suite& suite);

/// The same for flags that the format of the output has no use for.
void warn_of_idle_output_flags(const Arguments& arguments);

}  // namespace trainmark
