#pragma once

#include <string>

#include "core/suite.h"

namespace trainmark {

/// Gives the paths of a suite that lie in the folder `from` their places in `to`.
void relocate(Suite& suite, const std::string& from, const std::string& to);

}  // namespace trainmark
