#include "extract/lines/log_number.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "base/text.h"
#include "base/units.h"
#include "extract/lines/line_view.h"

namespace trainmark {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

size_t start_of_number(const LineView& line, size_t start) {
  const size_t e = start - (line.is_sign(start - 1) ? 2 : 1);
  if (line.is_e(e) && line.is_digit(e - 1)) {
    start = line.before_digits(e);
    return line.at(start - 1) == '.' ? line.before_digits(start - 1) : start;
  }
  size_t first = start;
  while (line.has_group_at(first - 1) && line.is_digit(first - 2)) {
    first = line.before_digits(first - 1);
  }
  return line.at(first - 1) != '.' && line.after_whole_part(first) > start ? first : start;
}

[[gnu::noinline]] std::optional<double> read_decorated(std::string_view text) {
  text = trim(text);
  if (text.ends_with('.')) text.remove_suffix(1);  // The end of a sentence.
  const LineView number{text};
  const size_t whole = number.after_whole_part(number.is_sign(0) ? 1 : 0);
  std::string digits(text.substr(0, whole));
  std::erase(digits, ',');
  return parse_number(digits.append(text.substr(whole)));
}

}  // namespace

std::optional<double> read_log_number(std::string_view text) {
  const PlainNumber plain = plain_number_at(text);
  if (plain.size == text.size() && !text.empty()) return plain.value;
  double value = 0;
  const auto [end, fault] = fast_float::from_chars(text.data(), text.data() + text.size(), value);
  if (fault == std::errc() && end == text.data() + text.size()) return value;
  return read_decorated(text);
}

std::string_view whole_number(std::string_view text, std::string_view capture, bool starts_match,
                              bool with_fraction) {
  const LineView line{text};
  size_t start = capture.data() - text.data();
  size_t end = start + capture.size();
  while (start < end && (text[start] == ' ' || text[start] == '\t')) ++start;
  if (start == end) return {};
  if (starts_match) start = start_of_number(line, start);
  // A class such as [\d,.] takes the comma that follows a number, too.
  if (line.at(end - 1) == ',' && !line.is_digit(end)) --end;
  const char next = line.at(end);
  if (next == ' ' || next == '\0') return text.substr(start, end - start);

  const size_t digits = start + (line.is_sign(start) ? 1 : 0);
  const size_t whole = line.after_whole_part(digits);
  const size_t fraction = line.at(whole) == '.' ? line.after_digits(whole + 1) : whole;
  const size_t exponent = fraction + (line.is_sign(fraction + 1) ? 2 : 1);
  if (fraction > digits && line.is_e(fraction) && line.is_digit(exponent)) {
    end = std::max(end, line.after_digits(exponent));
  } else if (whole > end && next == ',') {
    end = with_fraction ? fraction : whole;
  }
  return text.substr(start, end - start);
}

std::string_view decimal_comma_at(std::string_view text, std::string_view capture,
                                  bool starts_match, bool with_fraction) {
  const LineView line{text};
  size_t start = capture.data() - text.data();
  const size_t end = start + capture.size();
  if (starts_match && line.at(start - 1) == ',' && line.is_digit(start - 2)) {
    start = line.before_digits(start - 1);
  }
  const size_t digits = start + (line.is_sign(start) ? 1 : 0);
  size_t comma = line.after_digits(digits);
  // Points mark the thousands where a comma marks the decimals.
  const bool may_have_groups = comma > digits && comma <= digits + 3 && line.at(digits) != '0';
  while (may_have_groups && line.at(comma) == '.' && line.after_digits(comma + 1) == comma + 4) {
    comma += 4;
  }
  if (comma == digits || line.at(comma) != ',' || (comma >= end && !with_fraction)) return {};
  const size_t last = line.after_digits(comma + 1);
  if (last == comma + 1 || line.after_whole_part(digits) > comma) return {};
  // More numbers on either side make it a list.
  const auto is_mark = [&](size_t place) { return line.at(place) == ',' || line.at(place) == '.'; };
  if (is_mark(start - 1) && line.is_digit(start - 2)) return {};
  if (is_mark(last) && line.is_digit(last + 1)) return {};
  return text.substr(start, last - start);
}

double rounding_of(std::string_view text) {
  static constexpr double kHalves[] = {5e-1, 5e-2, 5e-3, 5e-4, 5e-5, 5e-6, 5e-7, 5e-8};
  const size_t e =
      std::ranges::find_if(text, [](char c) { return c == 'e' || c == 'E'; }) - text.begin();
  const size_t point = text.find('.');
  const auto decimals = static_cast<int64_t>(point == kNowhere ? 0 : e - point - 1);
  if (e == text.size() && decimals < std::ssize(kHalves)) return kHalves[decimals];
  const int64_t exponent = e < text.size() ? parse_integer(text.substr(e + 1)).value_or(0) : 0;
  return 0.5 * std::pow(10.0, static_cast<double>(exponent) - static_cast<double>(decimals));
}

}  // namespace trainmark
