#include "core/command_line.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/text.h"

namespace trainmark {
namespace {

/// The length of the line break at the start of the text; 0 if there is none.
size_t line_break(std::string_view text) {
  return text.starts_with("\r\n") ? 2 : text.starts_with('\n') ? 1 : 0;
}

bool in_name(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

}  // namespace

std::vector<std::string> split_words(std::string_view command) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  const auto word = [&]() -> std::string& {
    if (!in_word) words.emplace_back();
    in_word = true;
    return words.back();
  };
  for (size_t at = 0; at < command.size(); ++at) {
    const char c = command[at];
    const std::string_view rest = command.substr(at + 1);
    if (c == '\\' && quote != '\'' && !rest.empty()) {
      if (line_break(rest) > 0) {
        at += line_break(rest);
      } else if (quote == 0 || contains("\"\\$`", rest.substr(0, 1))) {
        word() += command[++at];
      } else {
        word() += c;
      }
    } else if (quote != 0 && c == quote) {
      quote = 0;
    } else if (quote == 0 && (c == '\'' || c == '"')) {
      quote = c;
      word();
    } else if (quote == 0 && std::isspace(static_cast<unsigned char>(c)) != 0) {
      in_word = false;
    } else {
      word() += c;
    }
  }
  if (quote != 0) {
    throw InputError(
        fmt::format("a {} is never closed in the command: {}", quote, shorten(command, 200)));
  }
  return words;
}

std::string expand_variables(std::string_view command, const VariableLookup& lookup) {
  std::string expanded;
  for (size_t at = command.find('$'); at != std::string_view::npos; at = command.find('$')) {
    expanded += command.substr(0, at);
    command.remove_prefix(at);
    const bool braced = command.starts_with("${");
    const std::string_view rest = command.substr(braced ? 2 : 1);
    const std::string name(rest.begin(), std::find_if_not(rest.begin(), rest.end(), in_name));
    const bool named = !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
                       (!braced || rest.substr(name.size()).starts_with('}'));
    const auto value = named ? lookup(name) : std::nullopt;
    expanded += value.value_or("$");
    command.remove_prefix(value ? name.size() + (braced ? 3 : 1) : 1);
  }
  return expanded.append(command);
}

std::vector<std::string> words_to_run(std::string_view command, const VariableLookup& lookup,
                                      const std::string& python) {
  std::vector<std::string> words = split_words(expand_variables(command, lookup));
  if (!words.empty() && (words[0].ends_with(".py") || words[0] == "-m")) {
    words.insert(words.begin(), python);
  }
  return words;
}

}  // namespace trainmark
