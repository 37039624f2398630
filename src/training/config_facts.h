#pragma once

#include "core/suite.h"
#include "training/inventory.h"

namespace trainmark {

/// What can be told of a model from its config alone, for a login node that has no PyTorch. The
/// worker asks transformers, and knows more; a test holds the two against each other.
[[nodiscard]] ModelFacts facts_from_config(const ModelWorkload& model);

}  // namespace trainmark
