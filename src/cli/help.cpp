#include "cli/help.h"

#include <algorithm>

#include "base/text.h"
#include "base/wrapping.h"
#include "core/properties.h"

namespace trainmark {
namespace {

constexpr size_t kHelpWidth = 80;
constexpr size_t kIndentOfFlags = 26;
constexpr size_t kIndentOfCommands = 14;
constexpr size_t kIndentOfContinued = 6;
constexpr const char* kCommonGroup = "Common options";

/// A name, and beside it its help, wrapped.
std::string help_entry(const std::string& name, const std::string& help, size_t indent) {
  std::string text = "  " + name;
  size_t used = text.size();
  for (const std::string& line : wrap_words(help, kHelpWidth - indent)) {
    const bool has_room = used + 2 <= indent;
    text += (has_room ? "" : "\n") + std::string(has_room ? indent - used : indent, ' ') + line;
    used = indent;
  }
  return text + '\n';
}

std::string help_entry(const Flag& flag) {
  return help_entry(usage_of(flag), describe_flag(flag), kIndentOfFlags);
}

bool is_in_examples(const Flag& flag, const Command& command) {
  const std::vector<std::string> words = split_list(replace_all(command.examples, "\n", " "), ' ');
  return std::ranges::count(words, "--" + flag.name) > 0;
}

/// The example, cut before each flag that is not in quotes.
std::vector<std::string> pieces_of(const std::string& example) {
  std::vector<std::string> pieces;
  for (const std::string& word : split(example, ' ')) {
    const bool is_quoted = !pieces.empty() && std::ranges::count(pieces.back(), '\'') % 2 == 1;
    if (pieces.empty() || (word.starts_with("--") && !is_quoted)) {
      pieces.push_back(word);
    } else {
      pieces.back() += ' ' + word;
    }
  }
  return pieces;
}

std::string examples_text(const std::string& examples) {
  std::string text;
  for (const std::string& example : split_list(examples, '\n')) {
    text += continued_command(pieces_of("  " + example), kHelpWidth, kIndentOfContinued) + '\n';
  }
  return text;
}

}  // namespace

std::string usage_of(const Flag& flag) {
  return "--" + flag.name + (flag.takes == Takes::nothing ? "" : " " + flag.value);
}

std::string describe_flag(const Flag& flag) {
  return flag.help + (flag.aliases.empty() ? "" : " (also " + join(flag.aliases, ", ") + ")");
}

std::string overview(const std::vector<Command>& commands) {
  std::string text =
      "trainmark measures how models train: what fits, how fast, and what changed.\n\n"
      "Usage: trainmark COMMAND [OPTIONS]\n";
  for (const Topic& topic : topics()) {
    text += '\n' + topic.heading + '\n';
    for (const Command& command : commands) {
      if (std::ranges::count(topic.commands, command.name) == 0) continue;
      text += help_entry(command.name, command.summary, kIndentOfCommands);
    }
  }
  return text +
         "\nExamples:\n"
         "  trainmark fit llama-3-8b --gpu h100 --seq 2048,8192\n"
         "  trainmark profile -- python train.py\n"
         "  trainmark model tiny-llama --seq 128 --method full,lora\n"
         "  trainmark compare --refs main,HEAD --cmd train.py --profile\n\n"
         "`trainmark COMMAND --help` lists a command's options, and --version the version.\n";
}

std::string help_of(const Command& command) {
  std::string text;
  for (const std::string& line : wrap_words(command.summary, kHelpWidth)) text += line + '\n';
  const Operands& operands = command.operands;
  text += fmt::format("Usage: trainmark {} {}[OPTIONS]\n", command.name,
                      operands.name.empty() ? "" : operands.name + ' ');
  if (!operands.name.empty()) text += '\n';
  for (const std::string& line : wrap_words(operands.help, kHelpWidth - 2)) {
    text += "  " + line + '\n';
  }
  if (!command.examples.empty()) text += "\nExamples:\n" + examples_text(command.examples);

  Properties groups{{kCommonGroup, ""}};
  for (const Flag& flag : command.flags) {
    const std::string group = is_in_examples(flag, command) ? kCommonGroup : flag.group;
    if (flag.is_listed) groups.set(group, groups.get(group) + help_entry(flag));
  }
  groups.set(kCommonGroup,
             groups.get(kCommonGroup) + help_entry("-h,--help", "show this help", kIndentOfFlags));
  for (const auto& [group, entries] : groups) text += fmt::format("\n{}:\n{}", group, entries);
  return text;
}

}  // namespace trainmark
