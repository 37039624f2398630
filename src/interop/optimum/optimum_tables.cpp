#include "interop/optimum/optimum_tables.h"

#include "base/embedded.h"
#include "base/text.h"

namespace trainmark {

const Yaml& optimum_tables() {
  static const Yaml tables = parse_yaml(embedded_file("data/optimum.yml"), "(built-in defaults)");
  return tables;
}

std::optional<Yaml> built_in_schema(const std::string& name) {
  const Yaml schemas = optimum_tables()["schemas"];
  if (schemas[name].is_mapping()) return schemas[name];
  // Their trials are unsupported, so only the keys that all backends share matter.
  for (const std::string& other : optimum_tables()["other_backends"].texts("other_backends")) {
    if (name == "backend/" + other) return schemas["backend/pytorch"];
  }
  return std::nullopt;
}

std::vector<std::string> built_in_options(const std::string& group) {
  std::vector<std::string> options;
  const Yaml schemas = optimum_tables()["schemas"];
  for (const auto& [name, schema] : schemas.entries("schemas")) {
    const std::vector<std::string> parts = split(name.text(), '/');
    if (group.empty() ? parts.size() == 1 : parts.size() == 2 && parts[0] == group) {
      options.push_back(parts.back());
    }
  }
  return options;
}

}  // namespace trainmark
