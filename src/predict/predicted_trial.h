#pragma once

#include "core/attempt.h"

namespace trainmark {

/// Gives the attempt what its forecast says of the batch of its trial: the outcome and its cause,
/// the metrics, the emulator's warnings, and the method that answered.
void judge_batch(const Forecast& forecast, Attempt& attempt);

}  // namespace trainmark
