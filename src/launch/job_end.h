#pragma once

#include <string>

#include "core/outcome.h"

namespace trainmark {

/// What it means for a job that its agent ended, or will never begin, before it was done.
struct Fate {
  Outcome outcome = Outcome::failed;
  std::string cause;
  std::string hint;
  bool is_mishap = false;  ///< The cluster's doing, so that another allocation may well succeed.
};

}  // namespace trainmark
