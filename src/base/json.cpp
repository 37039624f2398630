#include "base/json.h"

#include <algorithm>

#include "base/error.h"
#include "base/json_text.h"
#include "base/text.h"

namespace trainmark {
namespace {

constexpr size_t kDeepest = 200;
/// An ordered object compares each new key with all earlier ones, so parsing is quadratic in its
/// width. A file may cost as many comparisons as one object with this many keys.
constexpr size_t kMostKeys = 50'000;

}  // namespace

std::string standard_json(std::string_view text, const std::string& file, BareWords words) {
  std::string standard;
  size_t copied = 0;
  std::vector<size_t> keys;  // So far, at each open bracket.
  size_t comparisons = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
    } else if (c == ']' || c == '}') {
      if (!keys.empty()) keys.pop_back();
    } else if (c == ':' && !keys.empty()) {
      comparisons += keys.back()++;
      if (comparisons <= kMostKeys * kMostKeys / 2) continue;
      throw InputError(fmt::format("JSON objects are too wide: the limit is one of {} keys",
                                   format_number(kMostKeys)),
                       "", place_at(text, at, file));
    } else if (c == '[' || c == '{') {
      keys.push_back(0);
      if (keys.size() <= kDeepest) continue;
      throw InputError(fmt::format("JSON is nested more than {} deep", kDeepest), "",
                       place_at(text, at, file));
    } else if (c == 'N' || c == 'I' || c == '-') {
      for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
        if (!text.substr(at).starts_with(word)) continue;
        standard.append(text.substr(copied, at - copied));
        standard += words == BareWords::null ? "null" : fmt::format("\"{}\"", word);
        copied = at + word.size();
        at = copied - 1;
        break;
      }
    }
  }
  return standard.append(text.substr(copied));
}

Json parse_json(std::string_view text, const std::string& file) {
  const std::string standard = standard_json(text, file, BareWords::null);
  try {
    return Json::parse(standard);
  } catch (const Json::parse_error& fault) {
    const std::string_view words = fault.what();
    const size_t detail = words.find(" - ");
    throw InputError(
        "not valid JSON: " +
            shorten(detail == std::string_view::npos ? words : words.substr(detail + 3), 160),
        "", place_at(standard, std::max<size_t>(fault.byte, 1) - 1, file));
  } catch (const Json::out_of_range&) {
    throw InputError("not valid JSON: a number is too large", "", {file});
  }
}

std::string dump_json(const Json& json, int indent) {
  std::string text = json.dump(indent, ' ', false, Json::error_handler_t::replace);
  if (!contains(text, "\x7f") && !contains(text, "\xc2") && !contains(text, "\xe2")) return text;
  // The library leaves raw the controls above 0x1f, and the marks that reorder a line.
  std::string escaped;
  for (size_t at = 0; at < text.size();) {
    const auto lead = static_cast<unsigned char>(text[at]);
    const std::string character = text.substr(at, lead == 0xe2 ? 3 : lead == 0xc2 ? 2 : 1);
    if ((lead == 0x7f || character.size() > 1) && printable(character).empty()) {
      const std::string quoted = Json(character).dump(-1, ' ', true);
      escaped.append(quoted, 1, quoted.size() - 2);
    } else {
      escaped += character;
    }
    at += character.size();
  }
  return escaped;
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace trainmark
