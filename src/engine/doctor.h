#pragma once

#include "probe/diagnosis.h"

namespace trainmark {

/// Looks at this machine, and starts the worker in that Python to see what it can do.
[[nodiscard]] Diagnosis examine_machine(const std::string& python);

}  // namespace trainmark
