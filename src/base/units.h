#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace trainmark {

using Seconds = std::chrono::duration<double>;

struct Bytes {
  uint64_t count = 0;

  auto operator<=>(const Bytes&) const = default;  // NOLINT(modernize-use-nullptr)
  [[nodiscard]] double value() const { return static_cast<double>(count); }
};

constexpr Bytes mebibytes(uint64_t count) { return {count << 20U}; }
constexpr Bytes gibibytes(uint64_t count) { return {count << 30U}; }

/// The whole text as a number, in any locale; "nan" and "inf" are numbers.
[[nodiscard]] std::optional<double> parse_number(std::string_view text);
[[nodiscard]] std::optional<int64_t> parse_integer(std::string_view text);
/// The same, or a count of 1,024s such as "8k" or "1.5K".
[[nodiscard]] std::optional<int64_t> parse_count(std::string_view text);

/// Each of these throws InputError, naming `what` (a flag or key), for text that is not one.
[[nodiscard]] int64_t read_count(std::string_view what, std::string_view text, int64_t least = 1);
[[nodiscard]] double read_positive(std::string_view what, std::string_view text);
/// "90", "90s", "10m", "1h30m", "500ms".
[[nodiscard]] Seconds read_duration(std::string_view what, std::string_view text);
/// "2GiB", "500 MB", "2G" (binary).
[[nodiscard]] Bytes read_size(std::string_view what, std::string_view text);
/// "3%", "3" and "0.03" are all 0.03.
[[nodiscard]] double read_fraction(std::string_view what, std::string_view text);

/// "1.21 GiB".
[[nodiscard]] std::string format_bytes(double bytes);
/// "34.5 ms", "2.10 s", "3m 20s".
[[nodiscard]] std::string format_duration(Seconds time, int digits = 3);
/// With so many significant digits: "12,000", "3.0".
[[nodiscard]] std::string format_significant(double value, int digits);
/// Four significant digits or all the whole ones, with thousands marked: "12,480", "0.9453".
[[nodiscard]] std::string format_number(double value);
/// Seconds since 1970 as "2026-03-09T10:14:02Z".
[[nodiscard]] std::string format_time(double unix_seconds);

}  // namespace trainmark
