#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace trainmark {

/// A regular expression in Python's syntax that searches one line at a time. It holds its latest
/// match, so it serves one thread.
class Pattern {
 public:
  enum class Captures {
    text,
    /// A user's metric. It matches characters and not bytes, as in Python.
    /// Groups also match "nan" and "inf", where the text around them says what the value is.
    numbers,
  };

  /// Throws InputError at `place`, which is that of the pattern's text.
  Pattern(std::string_view text, const Place& place, Captures captures = Captures::text);
  Pattern(Pattern&& other) noexcept;
  Pattern& operator=(Pattern&& other) noexcept;
  ~Pattern();

  enum class Found { no, yes, too_costly };

  /// Looks for the first match at or after `from`, with a bound on backtracking.
  [[nodiscard]] Found search(std::string_view line, size_t from = 0) const;
  [[nodiscard]] bool matches(std::string_view line) const { return search(line) == Found::yes; }

  /// The latest match, as a part of its line.
  [[nodiscard]] std::string_view match() const;
  /// The first group with this name that took part.
  [[nodiscard]] std::optional<std::string_view> group_named(const char* name) const;
  /// The first group that took part, or the whole match if the pattern has none; else empty.
  [[nodiscard]] std::string_view capture() const;

  [[nodiscard]] std::vector<std::string> group_names() const;
  /// A line that matches holds one of these, in some letter case. Empty where none is known.
  [[nodiscard]] const std::vector<std::string>& literals() const;
  /// Whether a line has no more matches than occurrences of the literals.
  [[nodiscard]] bool consumes_literal() const;
  /// Whether it can capture a fraction, and not only the whole part of a number.
  [[nodiscard]] bool has_decimal_point() const;

 private:
  struct Code;
  std::unique_ptr<Code> code_;
};

/// The place of byte `offset` of a pattern or expression that stands at `place`. Text from the
/// command line is shown as a line of its own.
[[nodiscard]] Place place_within(std::string_view text, size_t offset, Place place);

}  // namespace trainmark
