#pragma once

#include <string>

#include "core/outcome.h"

namespace trainmark {

/// What it means for a job that its agent ended, or will never begin, before it was done.
struct JobEnd {
  Outcome outcome = Outcome::failed;
  Notice reason;
  bool is_mishap = false;  ///< The cluster's doing, so that another allocation may well succeed.
};

}  // namespace trainmark
