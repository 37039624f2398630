#include "base/units.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <span>

#include "base/error.h"
#include "base/text.h"

namespace trainmark {
namespace {

struct Unit {
  std::string_view name;
  double size;
};

/// Takes a number and its unit off the front of lower-case text.
std::optional<double> take_quantity(std::string_view& text, std::span<const Unit> units) {
  const size_t digits = std::min(text.find_first_not_of("0123456789. "), text.size());
  const size_t end = std::min(text.find_first_of("0123456789. ", digits), text.size());
  const auto number = parse_number(text.substr(0, digits));
  const std::string_view name = text.substr(digits, end - digits);
  const auto unit =
      std::find_if(units.begin(), units.end(), [&](const Unit& u) { return u.name == name; });
  text.remove_prefix(end);
  if (!number || unit == units.end()) return std::nullopt;
  return *number * unit->size;
}

InputError not_a(std::string_view what, std::string_view text, std::string_view kind,
                 std::string hint = {}) {
  return InputError(fmt::format("{} must be {}, not \"{}\"", what, kind, text), std::move(hint));
}

std::string_view without_plus(std::string_view text) {
  text = trim(text);
  return text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
}

}  // namespace

std::optional<double> parse_number(std::string_view text) {
  text = without_plus(text);
  double value = 0;
  const auto [end, fault] = fast_float::from_chars(text.data(), text.data() + text.size(), value);
  if (fault != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<int64_t> parse_integer(std::string_view text) {
  text = without_plus(text);
  int64_t value = 0;
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (fault != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<int64_t> parse_count(std::string_view text) {
  constexpr double kKibi = 1024;
  constexpr double kMostExact = 1e15;
  text = trim(text);
  if (!text.ends_with('k') && !text.ends_with('K')) return parse_integer(text);
  const double count = parse_number(text.substr(0, text.size() - 1)).value_or(NAN) * kKibi;
  if (!(std::abs(count) < kMostExact) || count != std::floor(count)) return std::nullopt;
  return static_cast<int64_t>(count);
}

int64_t read_count(std::string_view what, std::string_view text, int64_t least) {
  constexpr int64_t kMost = 1'000'000'000;
  const auto count = parse_count(text);
  if (count && *count > kMost) throw not_a(what, text, "at most a billion");
  if (!count || *count < least) {
    throw not_a(what, text, fmt::format("a whole number of at least {}", least));
  }
  return *count;
}

double read_positive(std::string_view what, std::string_view text) {
  const auto number = parse_number(text);
  if (!number || !std::isfinite(*number) || *number <= 0) {
    throw not_a(what, text, "a number above 0");
  }
  return *number;
}

Seconds read_duration(std::string_view what, std::string_view text) {
  constexpr std::array<Unit, 8> kUnits{{{"", 1},
                                        {"ms", 1e-3},
                                        {"s", 1},
                                        {"sec", 1},
                                        {"m", 60},
                                        {"min", 60},
                                        {"h", 3600},
                                        {"d", 86400}}};
  const std::string lower = lowercase(trim(text));
  double total = 0;
  for (std::string_view rest = lower; !rest.empty();) {
    // In "1h30" the 30 could be minutes or seconds.
    const bool bare_tail = rest.size() < lower.size() && parse_number(rest).has_value();
    const auto part = take_quantity(rest, kUnits);
    total += part && !bare_tail ? *part : NAN;
  }
  if (!(total > 0 && total < 1e9)) throw not_a(what, text, "a time", "write 90s, 10m or 2h");
  return Seconds(total);
}

Bytes read_size(std::string_view what, std::string_view text) {
  constexpr double kKibi = 1024;
  constexpr double kMebi = kKibi * kKibi;
  constexpr std::array<Unit, 14> kUnits{{{"", 1},
                                         {"b", 1},
                                         {"k", kKibi},
                                         {"kib", kKibi},
                                         {"kb", 1e3},
                                         {"m", kMebi},
                                         {"mib", kMebi},
                                         {"mb", 1e6},
                                         {"g", kMebi * kKibi},
                                         {"gib", kMebi * kKibi},
                                         {"gb", 1e9},
                                         {"t", kMebi * kMebi},
                                         {"tib", kMebi * kMebi},
                                         {"tb", 1e12}}};
  const std::string lower = lowercase(trim(text));
  std::string_view rest = lower;
  const auto size = take_quantity(rest, kUnits);
  if (!size || !rest.empty() || *size < kKibi || *size > 1e18) {
    throw not_a(what, text, "a size with its unit", "write 2GiB or 500MB");
  }
  return {static_cast<uint64_t>(*size)};
}

double read_fraction(std::string_view what, std::string_view text) {
  std::string_view digits = trim(text);
  const bool percent = digits.ends_with('%');
  if (percent) digits.remove_suffix(1);
  const auto number = parse_number(digits);
  if (!number || !(*number > 0 && *number < 100)) {
    throw not_a(what, text, "a percentage above 0 and below 100", "write 3% or 0.03");
  }
  return percent || *number >= 1 ? *number / 100 : *number;
}

std::string format_bytes(double bytes) {
  constexpr std::array<std::string_view, 5> kNames{"B", "KiB", "MiB", "GiB", "TiB"};
  size_t unit = 0;
  for (; std::abs(bytes) >= 1024 && unit + 1 < kNames.size(); ++unit) bytes /= 1024;
  const int decimals = unit == 0 || std::abs(bytes) >= 99.95 ? 0 : std::abs(bytes) >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}", bytes, decimals, kNames.at(unit));
}

std::string format_significant(double value, int digits) {
  const std::string scientific = fmt::format("{:.{}e}", value, digits - 1);
  const double rounded = parse_number(scientific).value_or(value);
  const double size = std::abs(rounded);
  if (!(size >= 1e-4 && size < 1000)) return format_number(rounded);
  const int places = static_cast<int>(std::floor(std::log10(size))) + 1;
  return fmt::format("{:.{}f}", rounded, std::max(digits - places, 0));
}

std::string format_duration(Seconds time, int digits) {
  const double seconds = time.count();
  const auto in = [&](double value, std::string_view unit) {
    return fmt::format("{} {}",
                       value < 1 ? fmt::format("{:.2f}", value) : format_significant(value, digits),
                       unit);
  };
  if (seconds < 0.9995e-3) return in(seconds * 1e6, "µs");
  if (seconds < 0.9995) return in(seconds * 1e3, "ms");
  if (seconds < 99.95) return in(seconds, "s");
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}m {:02}s", whole / 60, whole % 60);
  return fmt::format("{}h {:02}m", whole / 3600, whole % 3600 / 60);
}

std::string format_number(double value) {
  const double size = std::abs(value);
  if (!std::isfinite(value) || size < 999.95 || size >= 1e15) return fmt::format("{:.4g}", value);
  std::string digits = fmt::format("{:.0f}", size);
  for (size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, ",");
  return (value < 0 ? "-" : "") + digits;
}

std::string format_time(double unix_seconds) {
  const auto whole = static_cast<std::time_t>(unix_seconds);
  std::tm parts{};
  gmtime_r(&whole, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", &parts)};
}

}  // namespace trainmark
