#pragma once

#include <memory>

#include "plan/planner.h"

namespace trainmark {

// With noise, one wrong answer would send a plain bisection into the wrong half for good. So this
// one rules no commit out, and keeps for each the chance that it is the first slow one.
//
// 1. The good and the bad commit take turns. If the bad one is no slower, that is the answer.
// 2. The commit that splits the chances in half has one round against the good one. A slow round
//    raises the chances of all commits up to it, and a fast one lowers them.
// 3. Once one commit has a chance of 30%, it takes turns with its parent. That either shows it
//    to be slower, or moves the chance elsewhere.
// 4. A culprit becomes the good commit, and step 1 looks for a further one.
//
// There is a finding "slower" for each culprit, whose `ties` are the commits just before it that
// did not run. A last finding says how the rest of the history ended.

/// The planner of `bisect`. The suite must outlive it.
[[nodiscard]] std::unique_ptr<Planner> make_bisection(const Suite& suite);

}  // namespace trainmark
