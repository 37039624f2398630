#pragma once

// Parts of a page that works offline. Text arguments are plain, and are escaped here; those named
// `html` are what these functions and chart.h return.

#include <string>
#include <string_view>
#include <vector>

#include "core/properties.h"
#include "report/formats/table.h"

namespace trainmark {

/// The whole file, with the title as its heading, its styles and its script.
[[nodiscard]] std::string html_page(std::string_view title, std::string_view html);

/// Nothing where there is no content.
[[nodiscard]] std::string html_section(std::string_view heading, std::string_view html);

/// Classes with a style: "answer" and "quiet". Nothing for empty text.
[[nodiscard]] std::string html_paragraph(std::string_view text, std::string_view css_class = {});
[[nodiscard]] std::string html_list(const std::vector<std::string>& items);
[[nodiscard]] std::string html_properties(const Properties& properties);
[[nodiscard]] std::string html_code(std::string_view text);

/// A click on a heading sorts it.
[[nodiscard]] std::string html_table(const Table& table);

/// Charts side by side, as many as fit.
[[nodiscard]] std::string html_charts(const std::vector<std::string>& html, bool small = false);

}  // namespace trainmark
