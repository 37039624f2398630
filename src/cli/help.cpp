#include "cli/help.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "core/properties.h"

namespace trainmark {
namespace {

constexpr size_t kHelpIndent = 32;
constexpr size_t kHelpWidth = 100;

/// The flag, and beside it its help, wrapped.
std::string help_entry(const std::string& flag, const std::string& help) {
  std::string text;
  std::string line = fmt::format("  {:<{}}", flag, kHelpIndent - 2);
  const auto start_line = [&] {
    text += std::exchange(line, std::string(kHelpIndent, ' ')) + '\n';
  };
  if (flag.size() + 2 >= kHelpIndent) start_line();
  for (const std::string& word : split_list(help, ' ')) {
    if (line.size() > kHelpIndent && line.size() + 1 + word.size() > kHelpWidth) start_line();
    line += (line.size() > kHelpIndent ? " " : "") + word;
  }
  return text + line + '\n';
}

/// Lines that fit are left as their author broke them.
std::string operands_help(const std::string& help) {
  std::string text;
  size_t column = 2;
  for (const std::string& word : split(help, ' ')) {
    const bool breaks = column + 1 + std::min(word.find('\n'), word.size()) > kHelpWidth;
    if (!text.empty()) text += breaks ? "\n  " : " ";
    text += word;
    const size_t last_break = text.rfind('\n');
    column = last_break == std::string::npos ? 2 + text.size() : text.size() - last_break - 1;
  }
  return text;
}

std::string help_entry(const Flag& flag) {
  const std::string also = flag.aliases.empty() ? "" : " (also " + join(flag.aliases, ", ") + ")";
  const std::string value = flag.takes == Takes::nothing ? "" : " " + flag.value;
  return help_entry("--" + flag.name + value, flag.help + also);
}

}  // namespace

std::string overview(const std::vector<Command>& commands) {
  std::string text =
      "trainmark measures how models train: what fits, how fast, and what changed.\n\n"
      "Usage: trainmark COMMAND [OPTIONS]\n\nCommands:\n";
  for (const Command& command : commands) {
    if (command.summary.empty()) continue;
    text += fmt::format("  {:<12}{}\n", command.name, command.summary);
  }
  return text +
         "\nExamples:\n"
         "  trainmark model tiny-llama --seq 128 --method full,lora\n"
         "  trainmark fit llama-3-8b --gpu h100 --seq 2048,8192\n"
         "  trainmark sweep --base-cmd 'train.py' --variations '|--bf16' --preset auto\n"
         "  trainmark report last --format html --output report.html\n\n"
         "`trainmark COMMAND --help` lists a command's options, and --version the version.\n";
}

std::string help_of(const Command& command) {
  std::string text = command.summary.empty() ? "" : command.summary + '\n';
  const Operands& operands = command.operands;
  text += fmt::format("Usage: trainmark {} {}\n", command.name,
                      operands.name.empty() ? "[OPTIONS]"
                                            : fmt::format("{} [OPTIONS]\n\n  {}", operands.name,
                                                          operands_help(operands.help)));

  Properties groups{{"Options", help_entry("-h,--help", "show this help")}};
  for (const Flag& flag : command.flags) {
    if (flag.is_listed) groups.set(flag.group, groups.get(flag.group) + help_entry(flag));
  }
  std::vector<std::string> sections;
  for (const auto& [group, entries] : groups)
    sections.push_back(fmt::format("\n{}:\n{}", group, entries));
  text += join(sections, "\n") + '\n';
  return command.examples.empty() ? text : text + "Examples:\n" + command.examples + '\n';
}

}  // namespace trainmark
