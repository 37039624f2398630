#include "extract/patterns/named_number.h"

#include <cstring>

#include "base/text.h"
#include "extract/lines/log_number.h"

namespace trainmark {
namespace {

bool is_plain_text(std::string_view text) {
  return text.find_first_of("\\.^$*+?()[]{}|\n") == std::string_view::npos;
}

/// For a few bytes, calling memcmp costs more than comparing them does.
bool begins_with(std::string_view text, std::string_view start) {
  constexpr size_t kWord = 8;
  if (start.size() < kWord || start.size() > 2 * kWord) return text.starts_with(start);
  const size_t last = start.size() - kWord;
  return text.size() >= start.size() && std::memcmp(text.data(), start.data(), kWord) == 0 &&
         std::memcmp(&text[last], &start[last], kWord) == 0;
}

}  // namespace

std::optional<NamedNumber> NamedNumber::from(std::string_view pattern) {
  const size_t open = pattern.find('(');
  const size_t close = pattern.find(')');
  if (close == std::string_view::npos || open > close) return std::nullopt;
  std::string_view name = pattern.substr(0, open);
  const std::string_view group = pattern.substr(open + 1, close - open - 1);
  const std::string_view unit = pattern.substr(close + 1);
  NamedNumber form;
  for (const std::string_view spaces : {" *", " +", "\\s*", "\\s+"}) {
    if (!name.ends_with(spaces)) continue;
    name.remove_suffix(spaces.size());
    form.least_spaces_ = spaces.ends_with('+') ? 1 : 0;
    form.most_spaces_ = SIZE_MAX;
    break;
  }
  form.needs_point_ = is_among(group, {R"(\d+\.\d+)", R"(\d*\.\d*)", R"(\d+\.\d*)", R"(\d*\.\d+)"});
  const bool takes_any_number = is_among(group, {R"([\d.]+)", R"([\d\.]+)", R"([\d.,]+)", "[0-9.]+",
                                                 R"(\d+\.?\d*)", R"(\S+)"}) ||
                                (is_among(group, {".*?", ".+?"}) && !unit.empty());
  if (!form.needs_point_ && !takes_any_number) return std::nullopt;
  if (name.size() < 4 || !is_plain_text(name) || !is_plain_text(unit)) return std::nullopt;
  form.name_ = name;
  form.unit_ = unit;
  return unit.empty() || unit.starts_with(' ') ? std::optional(form) : std::nullopt;
}

bool NamedNumber::read(std::string_view text, double& value) const {
  if (!begins_with(text, name_)) return false;
  size_t start = name_.size();
  while (start < text.size() && text[start] == ' ') ++start;
  const size_t spaces = start - name_.size();
  if (spaces < least_spaces_ || spaces > most_spaces_) return false;
  text.remove_prefix(start);
  const PlainNumber number = plain_number_at(text);
  if (number.size == 0 || (needs_point_ && !number.has_point)) return false;
  text.remove_prefix(number.size);
  value = number.value;
  return unit_.empty() ? text.empty() || text.front() == ' ' : begins_with(text, unit_);
}

}  // namespace trainmark
