#pragma once

// Parts of a page that works offline. Text arguments are plain, and are escaped here; those named
// `html` are what these functions and chart.h return.

#include <string>
#include <string_view>
#include <vector>

#include "core/properties.h"
#include "report/formats/table.h"

namespace trainmark {

/// The whole file, with its styles and its script. The title names its tab.
[[nodiscard]] std::string html_page(std::string_view title, std::string_view html);

/// Nothing where there is no content.
[[nodiscard]] std::string html_section(std::string_view heading, std::string_view html);

/// Nothing where there is no content. The classes are those of data/report/page.css.
[[nodiscard]] std::string html_box(std::string_view css_class, std::string_view html);

/// Folded away behind its summary.
[[nodiscard]] std::string html_folded(std::string_view summary, std::string_view html);

/// The page's heading, with what it is about beside it.
[[nodiscard]] std::string html_header(std::string_view title, std::string_view subject);

/// Nothing for empty text. Here and in a list, a --flag stays on one line.
[[nodiscard]] std::string html_paragraph(std::string_view text, std::string_view css_class = {});
[[nodiscard]] std::string html_list(const std::vector<std::string>& items);
[[nodiscard]] std::string html_properties(const Properties& properties);
[[nodiscard]] std::string html_code(std::string_view text);

/// A click on a heading sorts it.
[[nodiscard]] std::string html_table(const Table& table);

/// Charts side by side, as many as fit.
[[nodiscard]] std::string html_charts(const std::vector<std::string>& html, bool small = false);

}  // namespace trainmark
