#pragma once

// Each of these makes text from anywhere stay text in one format.

#include <string>
#include <string_view>

namespace trainmark {

/// For a paragraph, a list item or a table cell.
[[nodiscard]] std::string escape_markdown(std::string_view text);

/// A fenced block that nothing in the text can end.
[[nodiscard]] std::string markdown_code(std::string_view text);

/// For the content and the attributes of HTML, SVG and XML.
[[nodiscard]] std::string escape_markup(std::string_view text);

/// Quoted where it must be. What a spreadsheet would take for a formula gets a leading apostrophe.
[[nodiscard]] std::string escape_csv(std::string_view text);

}  // namespace trainmark
