#include "interop/optimum/hydra_config.h"

#include <algorithm>

#include "base/text.h"
#include "os/process.h"

namespace trainmark {
namespace {

constexpr size_t kLongestKey = 500;
constexpr size_t kLongestValue = 65'536;
constexpr size_t kMostMerges = 100'000;
constexpr size_t kMostLookups = 10'000;
constexpr int kDeepestInterpolation = 32;

std::string parent_of(const std::string& key) {
  const size_t dot = key.rfind('.');
  return dot == std::string::npos ? "" : key.substr(0, dot);
}

std::string child_of(const std::string& key, const std::string& name) {
  return key.empty() ? name : key + "." + name;
}

/// The brace that closes the "${" at `start`.
size_t closing_brace(const std::string& text, size_t start) {
  int depth = 0;
  for (size_t at = start; at < text.size(); ++at) {
    if (text[at] == '{') ++depth;
    if (text[at] == '}' && --depth == 0) return at;
  }
  return std::string::npos;
}

/// "NAME" or "NAME,default".
Yaml from_environment(const Yaml& value, const std::string& arguments) {
  const size_t comma = arguments.find(',');
  const std::string name(trim(arguments.substr(0, comma)));
  if (const auto set = variable(name)) return value.with_text(*set, false);
  if (comma == std::string::npos) {
    throw value.error(fmt::format("${} is not set", name),
                      fmt::format("export it, or write ${{oc.env:{},default}}", name));
  }
  const std::string fallback(trim(arguments.substr(comma + 1)));
  const bool quoted = fallback.size() > 1 && fallback.front() == fallback.back() &&
                      contains("'\"", fallback.substr(0, 1));
  return value.with_text(quoted ? fallback.substr(1, fallback.size() - 2) : fallback, !quoted);
}

}  // namespace

bool is_within(std::string_view key, std::string_view parent) {
  return parent.empty() ||
         (key.starts_with(parent) && (key.size() == parent.size() || key[parent.size()] == '.'));
}

void HydraConfig::merge(const std::string& key, const Yaml& value) {
  if (key.size() > kLongestKey || leaves_.size() > kMostKeys || ++merged_ > kMostMerges) {
    throw value.error(fmt::format("a config can have {} keys, of {} characters, at most", kMostKeys,
                                  kLongestKey));
  }
  if (value.is_mapping()) {
    for (const auto& [name, child] : value.entries(key)) merge(child_of(key, name.text()), child);
    if (key.empty() || has(key)) return;
  }
  const auto found = leaves_.find(key);
  const size_t order = found == leaves_.end() ? merged_ : found->second.order;
  remove(key);
  for (std::string above = parent_of(key); !above.empty(); above = parent_of(above)) {
    leaves_.erase(above);
  }
  leaves_.emplace(key, Leaf{value, order});
}

void HydraConfig::fill_from(const HydraConfig& other) {
  for (const std::string& key : other.keys()) {
    bool free = !has(key);
    for (std::string above = parent_of(key); !above.empty(); above = parent_of(above)) {
      const Yaml leaf = written(above);
      free = free && (leaf.is_null() || leaf.is_mapping());
    }
    if (free) merge(key, other.written(key));
  }
}

void HydraConfig::remove(const std::string& key) {
  leaves_.erase(key);
  leaves_.erase(leaves_.lower_bound(key + "."), leaves_.lower_bound(key + "/"));
}

bool HydraConfig::has(const std::string& key) const {
  return leaves_.contains(key) || leaves_.lower_bound(key + ".") != leaves_.lower_bound(key + "/");
}

std::vector<std::string> HydraConfig::keys(const std::string& parent) const {
  std::map<size_t, std::string> ordered;
  for (const auto& [key, leaf] : leaves_) {
    if (key != parent && is_within(key, parent)) ordered[leaf.order] = key;
  }
  std::vector<std::string> found;
  found.reserve(ordered.size());
  for (auto& [order, key] : ordered) found.push_back(std::move(key));
  return found;
}

Yaml HydraConfig::written(const std::string& key) const {
  const auto found = leaves_.find(key);
  return found == leaves_.end() ? Yaml() : found->second.value;
}

Yaml HydraConfig::read(const std::string& key) {
  read_.insert(key);
  return resolve(key, written(key), 0);
}

Yaml HydraConfig::resolve(const std::string& key, const Yaml& value, int depth) {
  if (value.is_list()) {
    Yaml::Node list{.kind = Yaml::Kind::list};
    for (const Yaml& item : value.items(key)) list.items.push_back(resolve(key, item, depth + 1));
    return Yaml(std::move(list));
  }
  const std::string& text = value.text();
  if (text == "???") {
    throw value.error(key + " has no value", fmt::format("give it one: {}=VALUE", key));
  }
  if (!contains(text, "${")) return value;
  std::string resolved;
  size_t done = 0;
  for (size_t at = text.find("${"); at != std::string::npos; at = text.find("${", done)) {
    resolved += text.substr(done, at - done);
    if (at > 0 && text[at - 1] == '\\') {
      resolved.replace(resolved.size() - 1, 1, "${");
      done = at + 2;
      continue;
    }
    const size_t end = closing_brace(text, at);
    if (end == std::string::npos) throw value.error("a ${ is never closed");
    if (depth > kDeepestInterpolation || ++lookups_ > kMostLookups ||
        std::max(resolved.size(), text.size()) > kLongestValue) {
      throw value.error(fmt::format("{} refers to itself, or grows without end", key));
    }
    const Yaml inner =
        resolve(key, value.with_text(text.substr(at + 2, end - at - 2), false), depth + 1);
    Yaml found = look_up(key, value, std::string(trim(inner.text())), depth + 1);
    if (at == 0 && end + 1 == text.size()) return found;
    resolved += found.python_text(key);
    done = end + 1;
  }
  return value.with_text(resolved + text.substr(done), false);
}

Yaml HydraConfig::look_up(const std::string& key, const Yaml& value, const std::string& name,
                          int depth) {
  if (name.starts_with("oc.env:")) return from_environment(value, name.substr(7));
  std::string target = name.starts_with("hydra:") ? "hydra." + name.substr(6) : name;
  if (contains(target, ":")) {
    throw value.error(fmt::format("the resolver in ${{{}}} is not known", name),
                      "write the value itself; ${a.b} and ${oc.env:NAME} are read");
  }
  std::string base = target.starts_with('.') ? key : "";
  for (; target.starts_with('.'); target.erase(0, 1)) base = parent_of(base);
  target = child_of(base, target);
  if (!leaves_.contains(target)) {
    throw InputError(fmt::format("${{{}}} names no single value", name), suggest(target, keys()),
                     value.place("${" + name));
  }
  // A reference counts as reading a top-level key, which the user may have added just for that. A
  // group's key is a setting too, and must still be read as one.
  if (!contains(target, ".")) read_.insert(target);
  return resolve(target, written(target), depth);
}

}  // namespace trainmark
