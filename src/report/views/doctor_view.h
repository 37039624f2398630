#pragma once

#include "probe/diagnosis.h"
#include "report/formats/table.h"

namespace trainmark {

/// What `doctor` prints: a table, Markdown, CSV or JSON.
[[nodiscard]] std::string render_diagnosis(const Diagnosis& diagnosis, const Style& style);

}  // namespace trainmark
