#include "cli/command.h"

#include <algorithm>

#include "base/text.h"

namespace trainmark {
namespace {

std::vector<Command (*)()>& registered() {
  static std::vector<Command (*)()> commands;
  return commands;
}

}  // namespace

Flags operator+(Flags first, const Flags& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::optional<std::string> Arguments::value(const std::string& flag) const {
  const std::vector<std::string> all = values(flag);
  return all.empty() ? std::nullopt : std::optional(all.back());
}

std::vector<std::string> Arguments::values(const std::string& flag) const {
  return has(flag) ? flags.at(flag) : std::vector<std::string>();
}

std::vector<std::string> Arguments::list(const std::string& flag) const {
  return split_list(join(values(flag), ","));
}

Registration::Registration(Command (*describe)()) { registered().push_back(describe); }

std::vector<Topic> topics() {
  return {
      {"What do I need?", {"plan", "fit", "calibrate"}},
      {"Why is my script slow?", {"profile", "scan"}},
      {"What is fastest?", {"model", "sweep", "run"}},
      {"Did it get slower?", {"compare", "bisect", "history"}},
      {"Stored runs", {"list", "show", "report", "import", "resume", "rerun", "cancel", "remove"}},
      {"This machine", {"doctor", "completion"}}};
}

std::vector<Command> all_commands() {
  std::vector<std::string> order;
  for (const Topic& topic : topics()) {
    order.insert(order.end(), topic.commands.begin(), topic.commands.end());
  }
  std::vector<Command> commands;
  for (const auto describe : registered()) commands.push_back(describe());
  const auto place = [&](const Command& command) {
    return std::find(order.begin(), order.end(), command.name);
  };
  std::stable_sort(commands.begin(), commands.end(),
                   [&](const Command& a, const Command& b) { return place(a) < place(b); });
  return commands;
}

}  // namespace trainmark
