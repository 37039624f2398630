#pragma once

// What `render_report` chooses among. Each has a file of its own.

#include <string>

#include "report/views/view.h"

namespace trainmark {

[[nodiscard]] std::string terminal_report(const Result& result, const View& view,
                                          const Style& style);
[[nodiscard]] std::string markdown_report(const Result& result, const View& view);
[[nodiscard]] std::string html_report(const Result& result, const View& view);
[[nodiscard]] std::string csv_report(const Result& result);
[[nodiscard]] std::string junit_report(const Result& result);

}  // namespace trainmark
