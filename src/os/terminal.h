#pragma once

#include <optional>
#include <string_view>

namespace trainmark {

/// The columns of the terminal at this descriptor; nothing for a pipe, a file or a dumb terminal.
[[nodiscard]] std::optional<size_t> terminal_width(int fd);

/// A terminal, and NO_COLOR is not set.
[[nodiscard]] bool wants_colour(int fd);

/// Writes a line for people to standard error, made printable and without secrets.
void say(std::string_view line);
void warn(std::string_view line);

/// Asks a yes-or-no question. Nothing if there is no terminal to ask on.
[[nodiscard]] std::optional<bool> confirm(std::string_view question);

}  // namespace trainmark
