#pragma once

#include <string>

#include "report/formats/table.h"

namespace trainmark {

/// The table for a terminal, within its width, and with no word split.
///
/// Text wraps at spaces. If that is not enough, a brief table drops its expendable columns, and
/// what is still too wide goes on in a further table below. A name that is too long for its column
/// stands on a line of its own, above the rest of its row.
[[nodiscard]] std::string aligned_table(const Table& table, const Style& style);

}  // namespace trainmark
