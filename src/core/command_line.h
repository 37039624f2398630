#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trainmark {

/// Splits by POSIX quoting rules, backslash continuations included, and does nothing else that a
/// shell does. Throws InputError for an unclosed quote.
[[nodiscard]] std::vector<std::string> split_words(std::string_view command);

using VariableLookup = std::function<std::optional<std::string>(const std::string& name)>;

/// Replaces $X and ${X}, inside any quotes too. Names that are not set stay as written.
[[nodiscard]] std::string expand_variables(std::string_view command, const VariableLookup& lookup);

/// The words of a user's command, with its variables expanded. One that starts with a .py file or
/// with -m runs under `python`.
[[nodiscard]] std::vector<std::string> words_to_run(std::string_view command,
                                                    const VariableLookup& lookup,
                                                    const std::string& python);

}  // namespace trainmark
