#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trainmark {

[[nodiscard]] std::string_view trim(std::string_view text);
[[nodiscard]] std::string lowercase(std::string_view text);
[[nodiscard]] bool contains(std::string_view text, std::string_view part);
[[nodiscard]] std::string replace_all(std::string text, std::string_view from, std::string_view to);
[[nodiscard]] std::string join(const std::vector<std::string>& parts, std::string_view separator);

[[nodiscard]] bool is_among(std::string_view word, std::initializer_list<std::string_view> words);

/// Appends the text unless the list has it already.
void add_once(std::vector<std::string>& list, std::string text);

/// Every part, empty ones too.
[[nodiscard]] std::vector<std::string> split(std::string_view text, char separator);

/// A list as people type it: parts are trimmed, and empty ones dropped.
[[nodiscard]] std::vector<std::string> split_list(std::string_view text, char separator = ',');

/// Takes the first line off the text, and returns it without its end.
std::string_view take_line(std::string_view& lines);

/// "1 trial", "2 trials".
[[nodiscard]] std::string plural(size_t count, std::string_view noun);

/// The length of the terminal's escape sequence that `text` starts with. It never takes in a line's
/// end.
[[nodiscard]] size_t escape_length(std::string_view text);

/// Valid UTF-8 on one line, with no escape sequence or control character: safe for a terminal.
[[nodiscard]] std::string printable(std::string_view text);

[[nodiscard]] bool is_utf8(std::string_view text);

/// Terminal columns that printable text takes.
[[nodiscard]] size_t display_width(std::string_view text);

/// The text cut to `width` columns, ending in an ellipsis where it was cut. Secrets are taken out
/// first, as a part of one could no longer be known.
[[nodiscard]] std::string shorten(std::string_view text, size_t width);

/// FNV-1a. It guards against accidents only.
[[nodiscard]] uint64_t hash_of(std::string_view text);

/// Up to 16 hexadecimal digits that tell texts apart.
[[nodiscard]] std::string short_digest(std::string_view text, size_t digits);

/// The choice that `word` is most likely a slip for.
[[nodiscard]] std::optional<std::string> closest(std::string_view word,
                                                 const std::vector<std::string>& choices);

/// A hint for an unknown word: `did you mean "mean"?`, or else the choices.
[[nodiscard]] std::string suggest(std::string_view word, const std::vector<std::string>& choices);

/// The choice that `word` names, in any letter case. Throws InputError: unknown `what` "word".
[[nodiscard]] std::string choose(std::string_view what, std::string_view word,
                                 const std::vector<std::string>& choices);

/// The word as a POSIX shell must be given it to see exactly this text.
[[nodiscard]] std::string shell_quote(std::string_view word);
[[nodiscard]] std::string shell_join(const std::vector<std::string>& words);

}  // namespace trainmark
