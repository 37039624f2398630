#pragma once

#include <string>

namespace trainmark {

/// docs/reference.md, from the tables of axes and metrics.
[[nodiscard]] std::string reference_page(const std::string& commands, const std::string& flags);

}  // namespace trainmark
