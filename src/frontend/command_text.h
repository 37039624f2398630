#pragma once

// Edits to a command line that keep the user's own quoting.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/command_line.h"

namespace trainmark {

/// A command's words with their quotes, so that joined by spaces they are the same command.
using Words = std::vector<std::string>;

/// A relative path that does not name the attempt's folder is taken to be inside it.
[[nodiscard]] std::string within_output_dir(const std::string& path);

/// Line breaks and backslash continuations only part words. Throws InputError for an open quote.
[[nodiscard]] Words written_words(std::string_view command);

/// Splits at each separator that is outside quotes and not escaped.
[[nodiscard]] std::vector<std::string> split_unquoted(std::string_view text, char separator);

/// Removes each flag whose name, dashes included, is `unwanted`, with its own value: what follows
/// its "=", or else a next word that is no flag. Says whether there was one.
bool remove_flags(Words& words, const std::function<bool(const std::string& name)>& unwanted);

/// Throws InputError for what cannot start without a shell: nothing, or NAME=value first.
void check_program(const Words& words);

/// A warning if a word such as | or && was meant for a shell.
[[nodiscard]] std::optional<std::string> shell_warning(const Words& words);

/// The $VARIABLES of a command that `lookup` does not know, each once, but for those whose name
/// starts with one of `set_later`.
[[nodiscard]] std::vector<std::string> unset_variables(
    std::string_view command, const VariableLookup& lookup,
    const std::vector<std::string>& set_later = {});

/// How many processes these plain words start: 1 without mpirun, and nothing for an mpirun that is
/// not told.
[[nodiscard]] std::optional<int64_t> mpirun_processes(const std::vector<std::string>& words);

}  // namespace trainmark
