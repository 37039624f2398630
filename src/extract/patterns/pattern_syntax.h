#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trainmark {

/// A regular expression in Python's syntax, made ready for PCRE2.
struct Translation {
  std::string text;
  std::vector<size_t> origins;  ///< For each byte of `text`, its place in the original.
  bool is_unicode = false;      ///< It names characters outside ASCII.
  /// A line that matches holds one of these, in some letter case; a last "\n" is its end. Empty
  /// where none is known.
  std::vector<std::string> literals;
  bool consumes_literal = true;    ///< Two matches cannot share one occurrence of a literal.
  bool has_decimal_point = false;  ///< A capturing group has a "." in it.
};

/// With `or_not_finite`, outermost capturing groups also match "nan" and "inf". Text that is no
/// valid pattern comes out as one that PCRE2 refuses. A pattern of plain ASCII runs on bytes,
/// which is faster, unless `on_characters`.
[[nodiscard]] Translation translate_pattern(std::string_view pattern, bool or_not_finite,
                                            bool on_characters = false);

}  // namespace trainmark
