#pragma once

#include <functional>
#include <vector>

#include "core/suite.h"
#include "os/files.h"

namespace trainmark {

/// Turns a store of one format into the next. It may be cut off and run again. It is empty where
/// the next format only adds something, so that a store takes that number only when it needs to.
using Migration = std::function<void(const Path& root)>;

/// The first turns format 1 into 2, and so on; the current format is one more than their number.
[[nodiscard]] const std::vector<Migration>& migrations();

/// Brings a store up to the current format, a step at a time. Throws InputError, and touches
/// nothing, for a store that is newer. A folder that is no store yet is left as it is.
void upgrade_store(const Path& root, const std::vector<Migration>& steps = migrations());

/// Makes the folder a store, unless it is one.
void make_store(const Path& root);

/// Gives the store a format whose readers all understand the suite, before it holds one.
void admit(const Path& root, const Suite& suite);

[[nodiscard]] bool is_store(const Path& root);

}  // namespace trainmark
