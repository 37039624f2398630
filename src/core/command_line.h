#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trainmark {

constexpr std::string_view kOutputDir = "{output_dir}";

/// Splits by POSIX quoting rules, backslash continuations included, and does nothing else that a
/// shell does. Throws InputError for an unclosed quote.
[[nodiscard]] std::vector<std::string> split_words(std::string_view command);

using VariableLookup = std::function<std::optional<std::string>(const std::string& name)>;

/// Replaces $X and ${X}, inside any quotes too. Names that are not set stay as written.
[[nodiscard]] std::string expand_variables(std::string_view command, const VariableLookup& lookup);

/// The names of a command's variables, each once.
[[nodiscard]] std::vector<std::string> variables_in(std::string_view command);

/// The words of a user's command, with its variables and {output_dir} filled in. A value stays as
/// it is, also inside the script of `sh -c`. Only an unquoted variable that holds several words,
/// such as "--lr 1 -v", is split; a path and JSON stay whole. Throws InputError.
[[nodiscard]] std::vector<std::string> expanded_words(std::string_view command,
                                                      const VariableLookup& lookup,
                                                      const std::string& output_dir = {});

/// The same, with `python` before a command that starts with a .py file or with -m.
[[nodiscard]] std::vector<std::string> words_to_run(std::string_view command,
                                                    const VariableLookup& lookup,
                                                    const std::string& python,
                                                    const std::string& output_dir = {});

/// A warning for each variable that is split into words, where that may not be meant.
[[nodiscard]] std::vector<std::string> splitting_warnings(std::string_view command,
                                                          const VariableLookup& lookup);

}  // namespace trainmark
