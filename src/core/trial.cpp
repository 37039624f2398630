#include "core/trial.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace trainmark {

WorkloadKind presumed_kind(const Trial& trial) {
  return !trial.command && trial.parameters.has("model") ? WorkloadKind::model
                                                         : WorkloadKind::command;
}

bool searches_batch(const Trial& trial) { return trial.parameters.get("batch") == "auto"; }

Trial with_batch(Trial search, int64_t batch) {
  const std::string size = std::to_string(batch);
  search.parameters.set("batch", size);
  search.name = replace_all(search.name, "{batch}", size);
  if (search.command) search.command = replace_all(*search.command, "{batch}", size);
  return search;
}

std::string shown_name(const Trial& trial) {
  return searches_batch(trial) ? replace_all(trial.name, "{batch}", "auto") : trial.name;
}

int64_t count_of(const Properties& parameters, std::string_view name, int64_t fallback) {
  return parse_integer(parameters.get(name)).value_or(fallback);
}

}  // namespace trainmark
