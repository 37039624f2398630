#pragma once

#include "report/views/view.h"

namespace trainmark {

/// Fills in what `fit` says: which trials fit, their memory in parts, and their speed.
void describe_fit(const Result& result, Detail detail, View& view);

}  // namespace trainmark
