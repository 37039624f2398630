#include "base/yaml.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace trainmark {
namespace {

/// YAML 1.1 knows its special words as "null", "Null" and "NULL".
bool is_word(std::string_view text, std::initializer_list<std::string_view> words) {
  if (text.size() > 5) return false;
  const std::string lower = lowercase(text);
  if (!is_among(lower, words)) return false;
  const bool capitals = std::none_of(text.begin(), text.end(), [](char c) { return c >= 'a'; });
  return capitals || text.substr(1) == lower.substr(1);
}

std::optional<std::string> python_integer(std::string_view digits) {
  const bool negative = digits.starts_with('-');
  if (negative || digits.starts_with('+')) digits.remove_prefix(1);
  int base = digits.starts_with('0') ? 8 : 10;
  if (digits.starts_with("0x") || digits.starts_with("0b")) {
    base = digits[1] == 'x' ? 16 : 2;
    digits.remove_prefix(2);
  }
  uint64_t value = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, fault] = std::from_chars(digits.data(), end, value, base);
  if (fault != std::errc() || stop != end) return std::nullopt;
  return fmt::format("{}{}", negative && value > 0 ? "-" : "", value);
}

/// In YAML 1.1 a float needs its point, and an exponent its sign: 1e-4 is text.
std::optional<std::string> python_float(std::string_view digits) {
  const size_t exponent = digits.find_first_of("eE");
  const bool signed_exponent =
      exponent == std::string_view::npos || digits.find_first_of("+-", exponent) == exponent + 1;
  const auto value = parse_number(digits);
  if (!value || !contains(digits, ".") || !signed_exponent) return std::nullopt;
  const std::string text = fmt::format("{}", *value);
  return text.find_first_of(".ei") == std::string::npos ? text + ".0" : text;
}

}  // namespace

bool Yaml::is_null() const {
  return is_scalar() && is_plain() &&
         (text().empty() || text() == "~" || is_word(text(), {"null"}));
}

std::string Yaml::text(std::string_view what) const {
  if (!is_scalar() || is_null()) throw not_a(what, "text");
  return text();
}

std::string Yaml::python_text(std::string_view what) const {
  if (is_null()) return "None";
  if (!is_scalar()) throw not_a(what, "a single value");
  if (!is_plain() || text().starts_with('_')) return text();
  if (is_word(text(), {"true", "yes", "on"})) return "True";
  if (is_word(text(), {"false", "no", "off"})) return "False";
  const std::string digits = replace_all(text(), "_", "");
  return python_integer(digits).value_or(python_float(digits).value_or(text()));
}

std::optional<bool> Yaml::as_boolean() const {
  const std::string lower = lowercase(text());
  if (is_word(lower, {"true", "yes", "on"})) return true;
  if (is_word(lower, {"false", "no", "off"})) return false;
  return std::nullopt;
}

bool Yaml::boolean(std::string_view what) const {
  if (const auto value = as_boolean()) return *value;
  if (text() == "0" || text() == "1") return text() == "1";
  throw not_a(what, "true or false");
}

int64_t Yaml::count(std::string_view what, int64_t least) const {
  if (!is_scalar() || is_null()) throw not_a(what, "a whole number");
  return here([&] { return read_count(what, replace_all(text(), "_", ""), least); });
}

double Yaml::number(std::string_view what) const {
  const auto value = parse_number(replace_all(text(), "_", ""));
  if (!value || !std::isfinite(*value)) throw not_a(what, "a number");
  return *value;
}

std::string Yaml::choice(std::string_view what, const std::vector<std::string>& choices) const {
  return here([&] { return choose(what, text(what), choices); });
}

std::vector<std::string> Yaml::texts(std::string_view what) const {
  if (is_null()) return {};
  if (!is_list()) return split_list(text(what));
  std::vector<std::string> all;
  for (const Yaml& item : items(what)) all.push_back(item.text(what));
  return all;
}

const std::vector<Yaml>& Yaml::items(std::string_view what) const {
  if (!is_list() && !is_null()) throw not_a(what, "a list");
  return node_->items;
}

const std::vector<Yaml::Entry>& Yaml::entries(std::string_view what) const {
  if (!is_mapping() && !is_null()) throw not_a(what, "a mapping of keys to values");
  return node_->entries;
}

Yaml Yaml::operator[](std::string_view key) const {
  for (const auto& [name, value] : node_->entries) {
    if (name.text() == key) return value;
  }
  return with_text("", true);
}

void Yaml::check_keys(std::string_view what, const std::vector<std::string>& known) const {
  for (const auto& [key, value] : entries(what)) {
    if (std::find(known.begin(), known.end(), key.text()) != known.end()) continue;
    throw key.error(fmt::format("unknown key \"{}\" in {}", shorten(key.text(), 100), what),
                    suggest(key.text(), known));
  }
}

Yaml Yaml::with_text(std::string text, bool plain) const {
  return Yaml(Node{.plain = plain,
                   .text = std::move(text),
                   .source = node_->source,
                   .line = node_->line,
                   .column = node_->column,
                   .last_line = node_->last_line});
}

Place Yaml::place(std::string_view part) const {
  constexpr size_t kLongestShown = 4000;
  if (!node_->source) return {};
  const std::vector<std::string>& lines = node_->source->lines;
  Place place{node_->source->file, node_->line, node_->column};
  const int last = std::min(node_->last_line, static_cast<int>(lines.size()));
  for (int line = std::max(node_->line, 1); line <= last && !part.empty(); ++line) {
    const std::string& written = lines[line - 1];
    const size_t at = written.find(part, line == node_->line ? node_->column - 1 : 0);
    if (at == std::string::npos) continue;
    place.line = line;
    place.column = 1 + static_cast<int>(display_width(printable(written.substr(0, at))));
    break;
  }
  if (place.line >= 1 && static_cast<size_t>(place.line) <= lines.size() &&
      lines[place.line - 1].size() <= kLongestShown) {
    place.source_line = lines[place.line - 1];
  }
  return place;
}

InputError Yaml::error(const std::string& cause, std::string hint) const {
  return InputError(cause, std::move(hint), place());
}

InputError Yaml::not_a(std::string_view what, std::string_view kind) const {
  if (is_null()) return error(fmt::format("{} must be {}, but is empty", what, kind));
  const std::string found = is_list()      ? "a list"
                            : is_mapping() ? "a mapping"
                                           : fmt::format("\"{}\"", shorten(text(), 60));
  return error(fmt::format("{} must be {}, not {}", what, kind, found),
               is_scalar() ? "" : "put quotes round text that holds \": \" or starts with [ or {");
}

}  // namespace trainmark
