#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace trainmark {

/// A number, and how far rounding may have moved it.
struct Printed {
  double value = 0;
  double rounding = 0;
};

struct PlainNumber {
  double value = 0;
  uint32_t size = 0;  ///< 0 where there is none.
  bool has_point = false;
};

/// The digits that `text` starts with, and their fraction. They are no more than a double holds
/// exactly, so one division rounds correctly.
[[nodiscard]] inline PlainNumber plain_number_at(std::string_view text) {
  static constexpr double kPowers[] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                       1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  uint64_t digits = 0;
  uint32_t end = 0;
  const auto read_digits = [&] {
    for (; end < text.size() && text[end] >= '0' && text[end] <= '9'; ++end) {
      digits = 10 * digits + (text[end] - '0');
    }
  };
  read_digits();
  const uint32_t point = end;
  if (point > 0 && point < text.size() && text[point] == '.') {
    ++end;
    read_digits();
  }
  if (end == point + 1 || end > std::size(kPowers)) return {};
  const auto whole = static_cast<double>(static_cast<int64_t>(digits));
  return {end > point ? whole / kPowers[end - point - 1] : whole, end, end > point};
}

/// A number as logs print it: with spaces round it, thousands marked by commas, "nan" or "inf".
[[nodiscard]] std::optional<double> read_log_number(std::string_view text);

/// Widens `capture`, a part of the line `text`, to the number that it cuts into: over ",ddd" groups
/// and the rest of an exponent. A fraction behind such groups is taken only `with_fraction`. It
/// grows to the left only where it `starts_match`, since otherwise the pattern says what stands
/// there.
[[nodiscard]] std::string_view whole_number(std::string_view text, std::string_view capture,
                                            bool starts_match, bool with_fraction);

/// The number with a decimal comma, such as 12,5 or 1.234,5, that `capture` is or cuts into; else
/// empty. It looks to the left only where it `starts_match`, and to the right only `with_fraction`.
[[nodiscard]] std::string_view decimal_comma_at(std::string_view text, std::string_view capture,
                                                bool starts_match, bool with_fraction);

/// Half a unit of the last digit printed: how far rounding may have moved the number.
[[nodiscard]] double rounding_of(std::string_view text);

}  // namespace trainmark
