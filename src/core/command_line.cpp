#include "core/command_line.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace trainmark {
namespace {

/// The length of the line break at the start of the text; 0 if there is none.
size_t line_break(std::string_view text) {
  return text.starts_with("\r\n") ? 2 : text.starts_with('\n') ? 1 : 0;
}

bool in_name(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

bool is_blank(char c) { return std::isspace(static_cast<unsigned char>(c)) != 0; }

/// A variable's value must not be parsed as shell syntax: the quote in `--name $NAME` with
/// NAME=it's is data. So each value is replaced by this byte, which no argument can hold. The
/// command is then split into words, and the values are put back.
constexpr char kGap = '\0';

/// Follows a shell's quotes through a text.
struct Quoting {
  bool is_script = false;  ///< The script of `sh -c`, which also has comments and $(…).
  char quote = 0;          ///< '#' within a comment.
  bool is_escaped = false;
  char last = ' ';
  std::string outer;  ///< The quote around each open bracket.

  void pass(char c) {
    const char before = std::exchange(last, c);
    if (std::exchange(is_escaped, false)) return;
    if (quote == '#' || quote == '\'') {
      if (c == (quote == '#' ? '\n' : quote)) quote = 0;
    } else if (c == '\\') {
      is_escaped = true;
    } else if (is_script && c == '(' && (quote == 0 || before == '$')) {
      outer += std::exchange(quote, 0);
    } else if (quote != 0) {
      if (c == quote) quote = 0;
    } else if (c == ')' && !outer.empty()) {
      quote = outer.back();
      outer.pop_back();
    } else if (c == '\'' || c == '"' || (is_script && c == '#' && is_blank(before))) {
      quote = c;
    }
  }

  /// What a shell must read at this place to see exactly the value.
  [[nodiscard]] std::string protect(const std::string& value) const {
    if (quote == '#' || value.empty()) return "";
    if (quote == 0) return shell_quote(value);
    if (quote == '\'') return replace_all(value, "'", "'\\''");
    std::string text;
    for (const char c : value)
      text += contains("\"\\$`", {&c, 1}) ? std::string{'\\', c} : std::string{c};
    return text;
  }
};

struct Value {
  std::string text;
  std::string name;  ///< Of its variable; empty for {output_dir}.
};

/// A command with a gap for each value, and the values in their order.
struct Gapped {
  std::string text;
  std::vector<Value> values;
};

Gapped take_values_out(std::string_view command, const VariableLookup& lookup,
                       const std::string& output_dir) {
  Gapped gapped;
  std::vector<Value> variables;
  const std::string text = expand_variables(
      replace_all(std::string(command), {&kGap, 1}, ""), [&](const std::string& name) {
        const std::optional<std::string> value = lookup(name);
        if (value) variables.push_back({value->substr(0, value->find(kGap)), name});
        return value ? std::optional(std::string{kGap}) : std::nullopt;
      });
  auto variable = variables.begin();
  for (std::string_view rest = text; !rest.empty();) {
    const bool is_folder = !output_dir.empty() && rest.starts_with(kOutputDir);
    if (is_folder || rest.front() == kGap)
      gapped.values.push_back(is_folder ? Value{output_dir} : *variable++);
    gapped.text += is_folder ? kGap : rest.front();
    rest.remove_prefix(is_folder ? kOutputDir.size() : 1);
  }
  return gapped;
}

/// True for "--lr 1 -v", but not for a path or JSON with spaces in it.
bool holds_several_words(const std::string& value) {
  if (std::ranges::none_of(value, is_blank) || value.starts_with('{') || value.starts_with('['))
    return false;
  // "/my data/out" is a path that need not exist yet. "/bin/env python" and "/a /b" are none.
  std::error_code ignored;
  const bool is_path = (value.starts_with('/') || value.starts_with("./")) &&
                       !contains(value, " -") && !contains(value, " /") &&
                       !contains(value, " ./") &&
                       !std::filesystem::is_regular_file(value.substr(0, value.find(' ')), ignored);
  if (is_path || std::filesystem::exists(value, ignored)) return false;
  Quoting quoting;
  for (const char c : value) quoting.pass(c);
  return quoting.quote == 0;
}

/// Whether the variable of the gap at this place is left to be split. One that is a part of a path,
/// or the value in NAME=$VALUE, never is.
bool is_split(std::string_view text, size_t at, const Quoting& quoting, const Value& value) {
  if (quoting.quote != 0 || value.name.empty()) return false;
  if (quoting.is_script) {
    // A shell may still expand ~/data and *.txt, and may be given its whole script.
    const auto is_in_pattern = [](char c) { return in_name(c) || contains("*?~/.-", {&c, 1}); };
    if (text.size() == 1 || std::ranges::all_of(value.text, is_in_pattern)) return true;
  }
  const bool is_attached =
      (at > 0 && contains("=/", text.substr(at - 1, 1))) || text.substr(at + 1).starts_with('/');
  return value.text.empty() || (!is_attached && holds_several_words(value.text));
}

/// Pastes in the variables that are to be split into words, and returns them. Other gaps stay.
std::vector<Value> paste_split_values(Gapped& gapped, bool is_script = false) {
  std::vector<Value> pasted;
  Gapped left;
  Quoting quoting{is_script};
  auto value = gapped.values.begin();
  for (size_t at = 0; at < gapped.text.size(); ++at) {
    const char c = gapped.text[at];
    if (c == kGap && is_split(gapped.text, at, quoting, *value)) {
      left.text += value->text;
      pasted.push_back(*value++);
      continue;
    }
    if (c == kGap) left.values.push_back(*value++);
    left.text += c;
    quoting.pass(c);
  }
  gapped = std::move(left);
  return pasted;
}

/// Whether the next word is what a shell runs, as after `bash -o errexit -lc`.
bool is_script_next(std::span<const std::string> before) {
  bool takes_script = false;
  for (size_t at = before.size(); at-- > 0;) {
    const std::string& word = before[at];
    if (is_among(word.substr(word.rfind('/') + 1), {"sh", "bash", "dash", "zsh", "ksh"}))
      return takes_script;
    const bool is_setting =
        at > 0 && before[at - 1].starts_with('-') && lowercase(before[at - 1]).ends_with('o');
    if ((!word.starts_with('-') && !is_setting) || before.size() - at > 16) break;
    takes_script = takes_script || (!is_setting && !word.starts_with("--") && contains(word, "c"));
  }
  return false;
}

std::string filled(Gapped word, bool is_script) {
  if (is_script) paste_split_values(word, true);
  std::string text;
  Quoting quoting{is_script};
  auto value = word.values.begin();
  for (const char c : word.text) {
    if (c == kGap && is_script && quoting.is_escaped) text.pop_back();
    text += c != kGap ? std::string{c} : is_script ? quoting.protect(value->text) : value->text;
    if (c == kGap) ++value;
    quoting.pass(c == kGap ? 'x' : c);
  }
  return text;
}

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
    } else if (quote == 0 && is_blank(c)) {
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

std::vector<std::string> variables_in(std::string_view command) {
  std::vector<std::string> names;
  static_cast<void>(expand_variables(command, [&](const std::string& name) {
    add_once(names, name);
    return std::optional<std::string>("");
  }));
  return names;
}

std::vector<std::string> expanded_words(std::string_view command, const VariableLookup& lookup,
                                        const std::string& output_dir) {
  static_cast<void>(split_words(command));  // An error quotes the command, and no value.
  Gapped gapped = take_values_out(command, lookup, output_dir);
  paste_split_values(gapped);
  std::vector<std::string> words;
  auto value = gapped.values.begin();
  for (std::string& word : split_words(gapped.text)) {
    const auto first = std::exchange(value, value + std::ranges::count(word, kGap));
    words.push_back(filled({std::move(word), {first, value}}, is_script_next(words)));
  }
  return words;
}

std::vector<std::string> splitting_warnings(std::string_view command,
                                            const VariableLookup& lookup) {
  std::vector<std::string> warnings;
  Gapped gapped = take_values_out(command, lookup, {});
  for (const Value& value : paste_split_values(gapped)) {
    if (trim(value.text).empty() || trim(value.text).starts_with('-')) continue;
    add_once(warnings, fmt::format("${0} has spaces, so it gives several words; \"${0}\" gives one",
                                   value.name));
  }
  return warnings;
}

std::vector<std::string> words_to_run(std::string_view command, const VariableLookup& lookup,
                                      const std::string& python, const std::string& output_dir) {
  std::vector<std::string> words = expanded_words(command, lookup, output_dir);
  if (!words.empty() && (words[0].ends_with(".py") || words[0] == "-m")) {
    words.insert(words.begin(), python);
  }
  return words;
}

}  // namespace trainmark
