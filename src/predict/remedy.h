#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/attempt.h"
#include "training/rules.h"

namespace trainmark {

/// The attempt that predicted a trial, at whatever batch; null until its largest is known.
using PredictionOf = std::function<const Attempt*(const Trial&)>;

/// Either a trial to predict before asking again, or the answer.
struct Remedy {
  std::optional<Trial> to_predict;
  std::string advice;
  bool changes_learning = false;  ///< Following the advice can change what is learned.
  std::string failure;            ///< Why a change that was tried has no prediction.
};

/// For a trial that does not fit even at a batch of 1: the smallest change that makes it fit, and
/// the fewest GPUs that would hold it. What can change the learning is marked, and comes last. Each
/// has been predicted; estimates only rule changes out.
[[nodiscard]] Remedy find_remedy(const Trial& trial, const Target& target, const Forecast& forecast,
                                 const PredictionOf& prediction_of);

}  // namespace trainmark
