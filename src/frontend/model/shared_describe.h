#pragma once

#include <vector>

#include "frontend/model/model_suite.h"

namespace trainmark {

/// Answers without Python or a network, by knowing nothing.
[[nodiscard]] Inventory describe_blindly(const std::vector<ModelWorkload>& models);

/// Asks `describe`, which starts Python, once about all the models of these studies. What it
/// returns answers for any of them from that. Throws InputError, also for a wrong study.
[[nodiscard]] Describe describe_together(const std::vector<ModelStudy>& studies,
                                         const Describe& describe);

}  // namespace trainmark
