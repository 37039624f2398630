#include "interop/optimum/optimum_keys.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/text.h"
#include "interop/optimum/optimum_tables.h"

namespace trainmark {
namespace {

bool is_unset(const Yaml& value) { return value.is_null() || value.is_mapping(); }

bool are_equal(const Yaml& one, const Yaml& other) {
  if (!one.is_scalar() || other.is_null()) return false;
  if (parse_number(one.text())) return parse_number(one.text()) == parse_number(other.text());
  if (one.as_boolean()) return one.as_boolean() == other.as_boolean();
  return lowercase(one.text()) == lowercase(other.text());
}

bool is_harmless(const std::string& key) {
  static const std::vector<std::string> harmless = optimum_tables()["harmless"].texts("harmless");
  return std::any_of(harmless.begin(), harmless.end(),
                     [&](const std::string& parent) { return is_within(key, parent); });
}

Json json_of(const Yaml& value) {
  if (value.is_null()) return nullptr;
  Json json = value.is_list() ? Json::array() : Json::object();
  if (value.is_list()) {
    for (const Yaml& item : value.items("")) json.push_back(json_of(item));
  } else if (value.is_mapping()) {
    for (const auto& [key, item] : value.entries("")) json[key.text()] = json_of(item);
  } else if (const auto number = parse_number(value.text());
             value.is_plain() && number && std::isfinite(*number)) {
    const auto whole = parse_integer(value.text());
    json = whole ? Json(*whole) : Json(*number);
  } else {
    const auto truth = value.is_plain() ? value.as_boolean() : std::nullopt;
    json = truth ? Json(*truth) : Json(value.text());
  }
  return json;
}

/// A config that was saved whole names its groups' options, and has no `defaults` list.
HydraConfig built_in_defaults(HydraConfig& config) {
  HydraConfig defaults;
  const bool is_old = config.has("experiment_name") || config.has("benchmark");
  defaults.merge("", optimum_tables()["schemas"][is_old ? "experiment" : "benchmark"]);
  for (const std::string group : {"backend", "launcher", "scenario", "benchmark"}) {
    const auto schema = built_in_schema(group + "/" + config.read(group + ".name").text());
    if (schema) defaults.merge(group, *schema);
  }
  return defaults;
}

}  // namespace

OptimumKeys::OptimumKeys(HydraConfig config)
    : config_(std::move(config)), defaults_(built_in_defaults(config_)) {
  config_.fill_from(defaults_);
  const std::pair<std::string, std::string> old_names[] = {
      {"name", "experiment_name"},
      {"backend.model", "model"},
      {"backend.task", "task"},
      {"backend.device", "device"},
      {"backend.model_kwargs", "hub_kwargs"},
      {"backend.peft_type", "backend.peft_strategy"},
      {"backend.autocast_enabled", "backend.amp_autocast"},
      {"backend.autocast_dtype", "backend.amp_dtype"},
      {"scenario", "benchmark"}};
  for (const auto& [current, old] : old_names) {
    const bool asks_nothing =
        !is_set(current) || are_equal(config_.written(current), defaults_.written(current));
    if (defaults_.has("experiment_name") && config_.has(old) && asks_nothing) {
      config_.remove(current);
      renamed_.emplace_back(current, old);
    }
  }
}

std::string OptimumKeys::own_name(const std::string& key) const {
  for (const auto& [current, own] : renamed_) {
    if (is_within(key, current)) return own + key.substr(current.size());
  }
  return key;
}

std::string OptimumKeys::current_name(const std::string& own) const {
  for (const auto& [current, old] : renamed_) {
    if (is_within(own, old)) return current + own.substr(old.size());
  }
  return own;
}

Yaml OptimumKeys::read(const std::string& key) {
  const Yaml value = config_.read(own_name(key));
  return value.is_mapping() ? Yaml() : value;
}

std::string OptimumKeys::word(const std::string& key) {
  const Yaml value = read(key);
  return value.is_null() ? "" : lowercase(trim(join(value.texts(own_name(key)), ",")));
}

bool OptimumKeys::is_on(const std::string& key) {
  const Yaml value = read(key);
  return !value.is_null() && value.boolean(own_name(key));
}

int64_t OptimumKeys::count(const std::string& key, int64_t fallback, int64_t least) {
  const Yaml value = read(key);
  return value.is_null() ? fallback : value.count(own_name(key), least);
}

std::vector<std::string> OptimumKeys::keys(const std::string& parent) const {
  std::vector<std::string> found = config_.keys(own_name(parent));
  for (std::string& key : found) key = current_name(key);
  return found;
}

bool OptimumKeys::is_set(const std::string& key) const {
  return !is_unset(config_.written(own_name(key))) || !keys(key).empty();
}

void OptimumKeys::replace(const std::string& key, const Yaml& value) {
  config_.remove(own_name(key));
  config_.merge(own_name(key), value);
}

void OptimumKeys::accept(const std::string& key, std::string_view value) {
  if (config_.written(own_name(key)).text() == value) static_cast<void>(read(key));
}

void OptimumKeys::pass_over(const std::string& parent) {
  for (const std::string& key : keys(parent)) config_.pass_over(own_name(key));
}

void OptimumKeys::refuse(const std::string& key, const std::string& why) {
  const Yaml value = read(key);
  const std::string shown = value.is_scalar() && !value.is_null() ? "=" + value.text() : "";
  refusals_.push_back(own_name(key) + shorten(shown, 60) + (why.empty() ? "" : " (" + why + ")"));
}

void OptimumKeys::check_spelling(const std::string& own) const {
  const std::vector<std::string> parts = split(own, '.');
  for (size_t depth = 0; depth < std::min<size_t>(parts.size(), 2); ++depth) {
    const std::string parent = depth == 0 ? "" : parts[0];
    std::vector<std::string> known{"hydra", "defaults"};
    for (const std::string& key : defaults_.keys(parent)) known.push_back(split(key, '.')[depth]);
    if (std::find(known.begin(), known.end(), parts[depth]) != known.end()) continue;
    if (!closest(parts[depth], known)) return;
    Place place = config_.written(own).place();
    const size_t column = place.source_line.find(parts[depth]);
    if (column != std::string::npos) place.column = static_cast<int>(column) + 1;
    throw InputError(fmt::format("unknown key {}", own), suggest(parts[depth], known), place);
  }
}

void OptimumKeys::refuse_unread() {
  for (const std::string& own : config_.keys()) {
    const std::string key = current_name(own);
    if (config_.was_read(own) || is_harmless(key) || is_harmless(own)) continue;
    const Yaml value = config_.read(own);
    if (is_unset(value) || are_equal(value, defaults_.written(own))) continue;
    if (are_equal(value, optimum_tables()["as_we_do"][key])) continue;
    check_spelling(own);
    refuse(key);
  }
}

std::string OptimumKeys::refusal() const {
  return refusals_.empty() ? "" : shorten("cannot honour " + join(refusals_, ", "), 1000);
}

std::string OptimumKeys::to_json() {
  Json root = Json::object();
  for (const std::string& own : config_.keys()) {
    if (is_within(own, "hydra") || is_within(own, "environment")) continue;
    if (own.ends_with(".token") || own.ends_with("_token")) continue;
    Json* node = &root;
    for (const std::string& part : split(current_name(own), '.')) {
      if (!node->is_object()) *node = Json::object();
      node = &(*node)[part];
    }
    try {
      *node = json_of(config_.read(own));
    } catch (const InputError&) {
      *node = json_of(config_.written(own));  // A harmless key that does not resolve here.
    }
  }
  return dump_json(root);
}

}  // namespace trainmark
