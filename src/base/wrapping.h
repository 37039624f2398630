#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trainmark {

/// The printable pieces between spaces. A number and its unit, "5 GiB", are one piece.
[[nodiscard]] std::vector<std::string> unbreakable_words(std::string_view text);

/// Printable lines of at most `width` columns, broken at spaces. A longer word has its own line.
[[nodiscard]] std::vector<std::string> wrap_words(std::string_view text, size_t width);

/// The same, but a longer word is broken too, as it must be in a chart.
[[nodiscard]] std::vector<std::string> wrap(std::string_view text, size_t width);

/// A shell command, continued with a backslash before each piece that would pass `width`. Further
/// lines begin with `indent` spaces.
[[nodiscard]] std::string continued_command(const std::vector<std::string>& pieces, size_t width,
                                            size_t indent);

}  // namespace trainmark
