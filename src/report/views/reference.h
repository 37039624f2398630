#pragma once

#include <string>

#include "report/formats/table.h"

namespace trainmark {

/// The page docs/reference.md, made from the tables of axes and metrics; as JSON, the axes.
[[nodiscard]] std::string render_reference(Format format);

}  // namespace trainmark
