#pragma once

#include <string_view>

namespace trainmark {

/// A line that can be asked about any place, also one outside it.
struct LineView {
  std::string_view text;

  [[nodiscard]] char at(size_t place) const { return place < text.size() ? text[place] : '\0'; }
  [[nodiscard]] bool is_digit(size_t place) const { return at(place) >= '0' && at(place) <= '9'; }
  [[nodiscard]] bool is_letter(size_t place) const {
    return (at(place) >= 'a' && at(place) <= 'z') || (at(place) >= 'A' && at(place) <= 'Z');
  }
  [[nodiscard]] bool is_sign(size_t place) const { return at(place) == '-' || at(place) == '+'; }
  [[nodiscard]] bool is_e(size_t place) const { return at(place) == 'e' || at(place) == 'E'; }

  [[nodiscard]] size_t after_spaces(size_t place) const {
    while (at(place) == ' ') ++place;
    return place;
  }
  [[nodiscard]] size_t after_digits(size_t place) const {
    while (is_digit(place)) ++place;
    return place;
  }
  [[nodiscard]] size_t before_digits(size_t place) const {
    while (is_digit(place - 1)) --place;
    return place;
  }
  [[nodiscard]] bool has_group_at(size_t comma) const {
    return at(comma) == ',' && after_digits(comma + 1) == comma + 4;
  }
  /// The end of the digits and ",ddd" groups that start here.
  [[nodiscard]] size_t after_whole_part(size_t start) const {
    size_t end = after_digits(start);
    if (end == start || end > start + 3 || at(start) == '0') return end;
    while (has_group_at(end)) end += 4;
    return end;
  }
  /// The end of the number that starts here, with its sign, fraction and exponent.
  [[nodiscard]] size_t after_number(size_t start) const {
    size_t end = after_whole_part(is_sign(start) ? start + 1 : start);
    if (at(end) == '.' && is_digit(end + 1)) end = after_digits(end + 1);
    const size_t exponent = end + (is_sign(end + 1) ? 2 : 1);
    return is_e(end) && is_digit(exponent) ? after_digits(exponent) : end;
  }
  /// What a suffix here multiplies a number by, as in 1.2k and 7B; 1 if there is none.
  [[nodiscard]] double factor_at(size_t place) const {
    if (is_letter(place + 1) || (at(place) == 'B' && at(place + 1) == '/')) return 1;
    switch (at(place)) {
      case 'k':
      case 'K':
        return 1e3;
      case 'M':
        return 1e6;
      case 'B':
      case 'G':
        return 1e9;
      case 'T':
        return 1e12;
      default:
        return 1;
    }
  }
};

}  // namespace trainmark
