#pragma once

#include "analysis/compare/commits.h"
#include "report/views/view.h"

namespace trainmark {

/// What a run of `bisect` or of `compare --refs` found, in words.
[[nodiscard]] std::vector<Statement> answer_of_commits(const Result& result);

/// The answer of `bisect`, as a table, Markdown, a page or JSON.
[[nodiscard]] std::string render_blame(const Result& result, const Style& style);

}  // namespace trainmark
