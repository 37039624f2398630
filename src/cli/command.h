#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace trainmark {

/// How many values a flag takes.
enum class Takes {
  nothing,  ///< A switch.
  one,      ///< One value; given again, the last counts.
  each,     ///< One value; it may be given again, and all count.
  many,     ///< All words up to the next flag. A word with a "|" or a space is never a flag.
};

struct Flag {
  std::string name;  ///< Without dashes. The same name with "_" for "-" is accepted too.
  Takes takes = Takes::one;
  std::string value;  ///< For the help: "N", "FILE".
  std::string help;
  std::string group = "Options";
  std::vector<std::string> aliases;  ///< With dashes: "-m", "--repeat-times".
  bool is_listed = true;  ///< If not, it is accepted but has no place in the help or in completion.
};

using Flags = std::vector<Flag>;

[[nodiscard]] Flags operator+(Flags first, const Flags& second);

/// What the user typed, by the flags' names.
struct Arguments {
  std::vector<std::string> argv;  ///< Without the program's name.
  std::vector<std::string> operands;
  std::map<std::string, std::vector<std::string>> flags;

  [[nodiscard]] bool has(const std::string& flag) const { return flags.contains(flag); }
  /// The last value.
  [[nodiscard]] std::optional<std::string> value(const std::string& flag) const;
  [[nodiscard]] std::vector<std::string> values(const std::string& flag) const;
  /// All values, split at commas and trimmed.
  [[nodiscard]] std::vector<std::string> list(const std::string& flag) const;
};

/// The words that are not flags.
struct Operands {
  std::string name;  ///< "MODEL"; empty where there are none.
  std::string help;
  size_t least = 0;
  size_t most = 0;
};

constexpr size_t kAny = 1'000'000;

struct Command {
  std::string name;
  std::string summary;  ///< Empty hides the command.
  Operands operands;
  Flags flags;
  std::string examples;  ///< The help lists the flags that stand in these first.
  /// Returns the exit status.
  int (*run)(const Arguments&) = nullptr;
};

/// One of these at namespace scope, in a file of cli/commands, adds a command to the program.
struct Registration {
  explicit Registration(Command (*describe)());
};

/// The commands that answer one question.
struct Topic {
  std::string heading;
  std::vector<std::string> commands;
};

[[nodiscard]] std::vector<Topic> topics();

/// In the order of their topics.
[[nodiscard]] std::vector<Command> all_commands();

}  // namespace trainmark
