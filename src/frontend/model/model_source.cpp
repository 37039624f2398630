#include "frontend/model/model_source.h"

#include "base/embedded.h"
#include "base/json.h"
#include "base/text.h"
#include "os/files.h"

namespace trainmark {
namespace {

constexpr std::string_view kTimm = "timm:";

const Json& shapes() {
  static const Json table = parse_json(embedded_file("data/models.json"), "data/models.json");
  return table;
}

Path absolute_path(const Path& path) { return std::filesystem::absolute(path).lexically_normal(); }

ModelWorkload from_config_file(const Path& file, const Path& id) {
  const std::string text = read_text_file(file);
  const Json config = parse_json(text, file);
  // timm's configs name only an architecture.
  if (!config.is_object() || (!config.contains("model_type") && !config.contains("architecture"))) {
    throw InputError("not a model's config: it has no \"model_type\"", "", {file});
  }
  // Mamba 2 has an Infinity, which we read as null. The worker reads such a file itself.
  if (contains(text, "Infinity")) return {.id = absolute_path(id)};
  return {.id = absolute_path(id), .config = dump_json(config)};
}

}  // namespace

std::vector<std::string> built_in_shapes() {
  std::vector<std::string> names;
  for (const auto& shape : shapes().items()) names.push_back(shape.key());
  return names;
}

std::pair<std::string, std::string> split_label(const std::string& operand) {
  const size_t equals = operand.find('=');
  const size_t ending = operand.rfind(".py:");
  std::error_code ignored;
  const bool has_label = equals > 0 && ending != std::string::npos && equals < ending &&
                         !contains(operand.substr(0, equals), "/") &&
                         !std::filesystem::exists(operand.substr(0, ending + 3), ignored);
  if (!has_label) return {operand, operand};
  return {operand.substr(0, equals), operand.substr(equals + 1)};
}

ModelWorkload find_model(const std::string& name) {
  std::error_code ignored;
  if (const size_t colon = name.rfind(".py:");
      colon != std::string::npos || name.ends_with(".py")) {
    if (colon == std::string::npos) {
      throw InputError(name + " names no function", "write " + name + ":FUNCTION");
    }
    const Path file = name.substr(0, colon + 3);
    if (!std::filesystem::is_regular_file(file, ignored)) {
      throw InputError("there is no file " + file.string());
    }
    return {.id = absolute_path(file).string() + name.substr(colon + 3)};
  }
  const Path path = name;
  if (std::filesystem::is_regular_file(path, ignored)) {
    return from_config_file(path, path.filename() == "config.json" ? path / ".." : path);
  }
  if (std::filesystem::exists(path / "config.json", ignored)) {
    return from_config_file(path / "config.json", path);
  }
  if (const auto shape = shapes().find(lowercase(name)); shape != shapes().end()) {
    return {.id = shape.key(), .config = dump_json(*shape)};
  }
  if (name.starts_with(kTimm)) {  // timm knows its architectures without the hub.
    return {.id = name, .config = dump_json({{"architecture", name.substr(kTimm.size())}})};
  }
  if (std::filesystem::is_directory(path, ignored)) {
    throw InputError("the folder " + name + " has no config.json");
  }
  if (name.empty() || name.starts_with('/') || name.starts_with('.') || name.ends_with(".json")) {
    throw InputError(fmt::format("there is no file or folder \"{}\"", name));
  }
  return {.id = name};
}

}  // namespace trainmark
