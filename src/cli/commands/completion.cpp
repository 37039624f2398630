#include "base/text.h"
#include "cli/output.h"

namespace trainmark {
namespace {

/// Where a word is no command or flag, the shell goes on to offer files.
std::string bash_script() {
  std::vector<std::string> names;
  std::string cases;
  for (const Command& command : all_commands()) {
    if (command.summary.empty()) continue;
    names.push_back(command.name);
    cases += fmt::format("    {}) offered='--help", command.name);
    for (const Flag& flag : command.flags) cases += flag.is_listed ? " --" + flag.name : "";
    cases += "' ;;\n";
  }
  return fmt::format(R"(_trainmark() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} offered=
  if ((COMP_CWORD == 1)); then
    offered='{} --help --version'
  elif [[ $word == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  fi
  COMPREPLY=($(compgen -W "$offered" -- "$word"))
}}
complete -o default -F _trainmark trainmark
)",
                     join(names, " "), cases);
}

int completion_command(const Arguments& arguments) {
  if (choose("shell", arguments.operands[0], {"bash", "zsh"}) == "zsh") {
    print(
        "(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }\n"
        "autoload -Uz bashcompinit && bashcompinit\n");
  }
  print(bash_script());
  return 0;
}

const Registration kCompletion([] {
  return Command{"completion",
                 "print the shell's completion script",
                 {"SHELL", "bash or zsh", 1, 1},
                 {},
                 "  eval \"$(trainmark completion bash)\"    # in ~/.bashrc\n"
                 "  eval \"$(trainmark completion zsh)\"     # in ~/.zshrc",
                 completion_command};
});

}  // namespace
}  // namespace trainmark
