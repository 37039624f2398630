#include "report/views/reference.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "cli/help.h"
#include "cli/model_flags.h"
#include "cli/output.h"
#include "training/axes.h"

namespace trainmark {
namespace {

/// The kinds of value that an axis takes beside its choices, as Python names them.
std::vector<std::string> open_values(const Axis& axis) {
  switch (axis.type) {
    case AxisType::count:
      if (axis.choices.empty()) return {"int", "str"};  // Such as "8k".
      return {"int"};
    case AxisType::amount:
    case AxisType::probability:
      return {"float"};
    case AxisType::limit:
      return {"float", "str"};
    case AxisType::on_off:
      if (axis.numbered.empty()) return {"bool"};
      return {"bool", "str"};
    case AxisType::kernel:
    case AxisType::layout:
      return {"str"};
    case AxisType::choice:
      break;
  }
  return {};
}

Json flag_json(const Flag& flag) {
  Json json{{"name", flag.name},
            {"is_switch", flag.takes == Takes::nothing},
            {"takes_several", flag.takes == Takes::each || flag.takes == Takes::many}};
  if (const Axis* axis = flag.group == kGroupOfAxes ? find_axis(flag.name) : nullptr) {
    json["choices"] = axis->choices;
    json["types"] = open_values(*axis);
  }
  return json;
}

std::string commands_reference() {
  std::string text = "| command | what it does |\n| --- | --- |\n";
  for (const Command& command : all_commands()) {
    if (command.summary.empty()) continue;
    text += fmt::format("| `{}` | {} |\n", trim(command.name + ' ' + command.operands.name),
                        command.summary);
  }
  return text;
}

/// A table for each group of the help. A flag that several commands share has one row.
std::string flags_reference() {
  std::vector<std::pair<std::string, Properties>> groups;
  for (const Command& command : all_commands()) {
    for (const Flag& flag : command.flags) {
      if (command.summary.empty() || !flag.is_listed || flag.group == kGroupOfAxes) continue;
      auto group = std::ranges::find(groups, flag.group, &decltype(groups)::value_type::first);
      if (group == groups.end()) group = groups.insert(group, {flag.group, {}});
      const std::string row = fmt::format("`{}` | {}", replace_all(usage_of(flag), "|", "\\|"),
                                          replace_all(describe_flag(flag), "|", "\\|"));
      const std::string others = group->second.get(row);
      group->second.set(row, others + (others.empty() ? "" : ", ") + command.name);
    }
  }
  std::string text;
  for (const auto& [group, rows] : groups) {
    text +=
        fmt::format("\n### {}\n\n| flag | what it does | commands |\n| --- | --- | --- |\n", group);
    for (const auto& [row, commands] : rows) text += fmt::format("| {} | {} |\n", row, commands);
  }
  return text;
}

std::string reference_json() {
  Json json{{"axes", axis_names()}};
  for (const Command& command : all_commands()) {
    for (const Flag& flag : command.flags) {
      if (flag.is_listed) json["commands"][command.name].push_back(flag_json(flag));
    }
  }
  return dump_json(json) + '\n';
}

int reference_command(const Arguments& arguments) {
  const Format format = read_style(arguments, {Format::md, Format::json}).format;
  deliver(arguments, format == Format::json
                         ? reference_json()
                         : reference_page(commands_reference(), flags_reference()));
  return 0;
}

// `make docs` calls this; people read the manual.
const Registration kReference([] {
  return Command{"reference", "", {}, output_flags(), "", reference_command};
});

}  // namespace

}  // namespace trainmark
