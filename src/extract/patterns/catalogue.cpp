#include "extract/patterns/catalogue.h"

#include <algorithm>

#include "base/embedded.h"
#include "base/json.h"
#include "base/text.h"
#include "os/files.h"
#include "os/process.h"

namespace trainmark {
namespace {

constexpr std::string_view kNumber =
    R"([-+]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d++)(?:\.\d*+)?+(?:[eE][-+]?\d++)?+|\.\d++)"
    R"(|(?i:nan|inf(?:inity)?)\b))";

std::optional<Path> user_folder() {
  const auto folder_in = [](const std::string& name) { return Path(variable(name).value_or("")); };
  if (Path own = folder_in("TRAINMARK_CONFIG"); !own.empty()) {
    std::error_code ignored;
    if (std::filesystem::is_directory(own, ignored)) return own;
    throw InputError(fmt::format("TRAINMARK_CONFIG is \"{}\", which is no folder", own.string()),
                     "name the folder that holds presets.json or failures.json");
  }
  if (const Path all = folder_in("XDG_CONFIG_HOME"); !all.empty()) return all / "trainmark";
  if (const Path home = folder_in("HOME"); !home.empty()) return home / ".config/trainmark";
  return std::nullopt;
}

void read_entries(std::string_view source, const std::string& file,
                  const std::function<void(const CatalogueEntry&)>& visit) {
  const Json list = parse_json(source, file);
  if (!list.is_array()) throw InputError("expected a list of objects", "write [{…}, {…}]", {file});
  for (const Json& json : list) visit(CatalogueEntry(json, file, source));
}

}  // namespace

CatalogueEntry::CatalogueEntry(const Json& json, const std::string& file, std::string_view source)
    : json_(json), file_(file), source_(source) {
  if (json.is_object()) return;
  throw InputError("expected an object, not " + shorten(dump_json(json), 60), "", {file});
}

void CatalogueEntry::allow(const std::vector<std::string>& keys) const {
  for (const auto& item : json_.items()) {
    if (std::ranges::count(keys, item.key()) > 0) continue;
    refuse(item.key().c_str(), fmt::format("unknown key \"{}\"", item.key()),
           suggest(item.key(), keys));
  }
}

bool CatalogueEntry::has(const char* key) const { return json_.contains(key); }

std::string CatalogueEntry::text(const char* key) const {
  if (!has(key)) return {};
  if (!json_[key].is_string()) refuse(key, fmt::format("\"{}\" must be text", key));
  return json_[key].get<std::string>();
}

std::vector<std::string> CatalogueEntry::texts(const char* key) const {
  if (!has(key) || !json_[key].is_array()) return split_list(text(key));
  std::vector<std::string> all;
  for (const Json& item : json_[key]) {
    if (!item.is_string()) refuse(key, fmt::format("\"{}\" must be a list of texts", key));
    all.push_back(item.get<std::string>());
  }
  return all;
}

double CatalogueEntry::number(const char* key) const {
  if (!has(key)) return 0;
  if (!json_[key].is_number()) refuse(key, fmt::format("\"{}\" must be a number", key));
  return json_[key].get<double>();
}

bool CatalogueEntry::flag(const char* key) const {
  if (!has(key)) return false;
  if (!json_[key].is_boolean()) refuse(key, fmt::format("\"{}\" must be true or false", key));
  return json_[key].get<bool>();
}

std::string CatalogueEntry::choice(const char* key, const std::vector<std::string>& choices) const {
  if (!has(key)) return choices.front();
  std::string word = lowercase(trim(text(key)));
  if (std::ranges::count(choices, word) > 0) return word;
  refuse(key, fmt::format("unknown {} \"{}\"", key, word), suggest(word, choices));
}

std::vector<CatalogueEntry> CatalogueEntry::entries(const char* key) const {
  std::vector<CatalogueEntry> all;
  if (!has(key)) return all;
  if (!json_[key].is_array()) refuse(key, fmt::format("\"{}\" must be a list of objects", key));
  for (const Json& item : json_[key]) all.emplace_back(item, file_, source_);
  return all;
}

Pattern CatalogueEntry::pattern(const char* key) const {
  const std::string written = text(key);
  if (written.empty()) refuse(key, fmt::format("an entry lacks its \"{}\"", key));
  try {
    return {replace_all(written, "{number}", kNumber), {}};
  } catch (const InputError& fault) {
    refuse(key, replace_all(fault.what(), kNumber, "{number}"), fault.hint());
  }
}

std::optional<Pattern> CatalogueEntry::optional_pattern(const char* key) const {
  return has(key) ? std::optional(pattern(key)) : std::nullopt;
}

void CatalogueEntry::refuse(const char* key, const std::string& cause,
                            const std::string& hint) const {
  throw InputError(cause, hint, place_of(key));
}

/// The parser keeps no places, so this looks for the value's text behind its key.
Place CatalogueEntry::place_of(const char* key) const {
  if (json_.empty()) return {file_};
  const auto item = has(key) ? json_.find(key) : json_.begin();
  const std::string name = dump_json(item.key());
  const std::string value = dump_json(item.value());
  size_t at = source_.find(name);
  for (size_t next = at; next != std::string_view::npos; next = source_.find(name, next + 1)) {
    const size_t after = source_.find_first_not_of(": \t\n", next + name.size());
    if (after == std::string_view::npos || !source_.substr(after).starts_with(value)) continue;
    at = next;
    break;
  }
  return at == std::string_view::npos ? Place{file_} : place_at(source_, at, file_);
}

void read_catalogue(const std::string& name,
                    const std::function<void(const CatalogueEntry&)>& visit) {
  std::error_code ignored;
  if (const auto folder = user_folder(); folder && exists(*folder / name, ignored)) {
    read_entries(read_text_file(*folder / name, mebibytes(1)), *folder / name, visit);
  }
  read_entries(embedded_file("data/" + name), "data/" + name, visit);
}

}  // namespace trainmark
