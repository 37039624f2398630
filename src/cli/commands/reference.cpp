#include "report/views/reference.h"

#include "base/json.h"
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
  deliver(arguments, format == Format::json ? reference_json() : reference_page());
  return 0;
}

// `make docs` calls this; people read the manual.
const Registration kReference([] {
  return Command{"reference", "", {}, output_flags(), "", reference_command};
});

}  // namespace

}  // namespace trainmark
