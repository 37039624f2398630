#include "cli/parse.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "base/version.h"
#include "cli/help.h"
#include "cli/output.h"

namespace trainmark {
namespace {

const Flag* find_flag(const Command& command, const std::string& typed) {
  for (const Flag& flag : command.flags) {
    const std::string dashed = replace_all(typed, "_", "-");
    const auto same = [&](const std::string& name) {
      return replace_all(name, "_", "-") == dashed;
    };
    if (same("--" + flag.name) || std::any_of(flag.aliases.begin(), flag.aliases.end(), same)) {
      return &flag;
    }
  }
  return nullptr;
}

bool looks_like_flag(const std::string& word) {
  const std::string name = word.substr(0, word.find('='));
  return word.size() > 1 && word[0] == '-' && !parse_number(word) &&
         name.find_first_of("| \t\n") == std::string::npos;
}

InputError unknown_flag(const Command& command, const std::string& typed) {
  std::vector<std::string> names;
  for (const Flag& flag : command.flags) names.push_back(flag.name);
  const auto near =
      closest(typed.substr(std::min(typed.find_first_not_of('-'), typed.size())), names);
  return InputError(fmt::format("{} has no option {}", command.name, typed),
                    near ? fmt::format("did you mean --{}?", *near)
                         : fmt::format("`trainmark {} --help` lists the options", command.name));
}

void check_operands(const Command& command, const std::vector<std::string>& given) {
  const Operands& wanted = command.operands;
  const std::string hint = fmt::format("`trainmark {} --help` has examples", command.name);
  if (given.size() < wanted.least) {
    throw InputError(fmt::format("{} needs {}: {}", command.name, wanted.name, wanted.help), hint);
  }
  if (given.size() > wanted.most) {
    throw InputError(fmt::format("{} did not expect \"{}\"", command.name, given[wanted.most]),
                     hint);
  }
}

/// Nothing where the words ask for the help. No library does this, since a value may begin with
/// dashes: a variation such as "|--bf16", or a whole command.
std::optional<Arguments> parse_arguments(const Command& command,
                                         const std::vector<std::string>& words) {
  Arguments arguments{.argv = words};
  bool only_operands = false;
  for (size_t at = 1; at < words.size(); ++at) {
    const std::string& word = words[at];
    if (only_operands || !looks_like_flag(word)) {
      arguments.operands.push_back(word);
      continue;
    }
    if (word == "--help" || word == "-h") return std::nullopt;
    only_operands = word == "--";
    if (only_operands) continue;

    const size_t equals = word.find('=');
    const Flag* flag = find_flag(command, word.substr(0, equals));
    if (flag == nullptr) throw unknown_flag(command, word.substr(0, equals));
    const std::string name = "--" + flag->name;
    const auto value_follows = [&] {
      if (at + 1 == words.size()) return false;
      const std::string& next = words[at + 1];
      if (flag->takes == Takes::many) return !looks_like_flag(next);
      return find_flag(command, next) == nullptr;
    };
    std::vector<std::string>& values = arguments.flags[flag->name];
    if (flag->takes == Takes::one) values.clear();
    if (flag->takes == Takes::nothing) {
      if (equals != std::string::npos) throw InputError(name + " takes no value");
    } else if (equals != std::string::npos) {
      values.push_back(word.substr(equals + 1));
    } else if (!value_follows()) {
      throw InputError(fmt::format("{} needs a value: {}", name, flag->value),
                       fmt::format("write a value that begins with a dash as {}=VALUE", name));
    } else {
      do {
        values.push_back(words[++at]);
      } while (flag->takes == Takes::many && value_follows());
    }
  }
  check_operands(command, arguments.operands);
  return arguments;
}

}  // namespace

std::optional<Invocation> parse_command_line(const std::vector<std::string>& words) {
  const std::vector<Command> commands = all_commands();
  if (words.empty()) throw InputError("no command given\n\n" + overview(commands));
  if (words[0] == "help" && words.size() > 1) return parse_command_line({words[1], "--help"});
  if (words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    print(overview(commands));
    return std::nullopt;
  }
  if (words[0] == "--version") {
    print(fmt::format("trainmark {}\n", version()));
    return std::nullopt;
  }
  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (command.name == words[0]) {
      auto arguments = parse_arguments(command, words);
      if (arguments) return Invocation{command, std::move(*arguments)};
      print(help_of(command));
      return std::nullopt;
    }
    if (!command.summary.empty()) names.push_back(command.name);
  }
  throw InputError(fmt::format("unknown command \"{}\"", words[0]), suggest(words[0], names));
}

}  // namespace trainmark
