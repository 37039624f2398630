#pragma once

#include <string>
#include <string_view>

#include "analysis/result.h"

namespace trainmark {

/// The result document. It holds the suite too, so that a run can be repeated from it alone.
[[nodiscard]] std::string write_document(const Result& result);

/// Reads one back, also one that has only the documented fields. Throws InputError, naming `file`.
[[nodiscard]] Result read_document(std::string_view text, const std::string& file);

}  // namespace trainmark
