#pragma once

#include <optional>
#include <string_view>

namespace trainmark {

/// A number, and how far rounding may have moved it.
struct Printed {
  double value = 0;
  double rounding = 0;
};

/// A number as logs print it: with spaces round it, thousands marked by commas, "nan" or "inf".
[[nodiscard]] std::optional<double> read_log_number(std::string_view text);

/// Widens `capture`, a part of the line `text`, to the number that it cuts into: over ",ddd" groups
/// and the rest of an exponent. A fraction behind such groups is taken only `with_fraction`. It
/// grows to the left only where it `starts_match`, since otherwise the pattern says what stands
/// there.
[[nodiscard]] std::string_view whole_number(std::string_view text, std::string_view capture,
                                            bool starts_match, bool with_fraction);

/// The number with a decimal comma, such as 12,5, that `capture` is or cuts into; else empty. It
/// looks to the left only where it `starts_match`, and to the right only `with_fraction`.
[[nodiscard]] std::string_view decimal_comma_at(std::string_view text, std::string_view capture,
                                                bool starts_match, bool with_fraction);

/// Half a unit of the last digit printed: how far rounding may have moved the number.
[[nodiscard]] double rounding_of(std::string_view text);

}  // namespace trainmark
