#pragma once

#include "training/rules.h"

namespace trainmark {

/// The part of `why_unsupported` that is about the layout, which must be set.
[[nodiscard]] Objection check_layout(const TrainingPoint& point, const Target& target);

}  // namespace trainmark
