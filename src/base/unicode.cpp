// The part of base/text.h that looks at characters and not at bytes.
#include <utf8cpp/utf8.h>
#include <utf8proc.h>
#include <algorithm>

#include "base/text.h"

#include "base/secrets.h"

namespace trainmark {
namespace {

struct Character {
  int32_t code;
  std::string_view bytes;  ///< Valid UTF-8.
};

/// Takes one character off the front; a stray byte reads as the replacement character.
Character take_character(std::string_view& text) {
  int32_t code = 0;
  const auto size =
      utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
  const Character taken =
      size > 0 ? Character{code, text.substr(0, size)} : Character{0xFFFD, "\uFFFD"};
  text.remove_prefix(size > 0 ? size : 1);
  return taken;
}

size_t width_of(const Character& character) {
  return character.code < 0x80 ? 1 : utf8proc_charwidth(character.code);
}

}  // namespace

size_t escape_length(std::string_view text) {
  const auto at = [&](size_t place) { return place < text.size() ? text[place] : '\n'; };
  if (at(1) == ']') {  // A title or a link, up to a bell or the next sequence.
    const size_t end = std::min(text.find_first_of("\a\x1b\r\n", 2), text.size());
    return at(end) == '\a' ? end + 1 : end;
  }
  const bool has_parameters = at(1) == '[';
  size_t end = has_parameters ? 2 : 1;
  while (at(end) >= ' ' && at(end) <= (has_parameters ? '?' : '/')) ++end;
  return at(end) >= '0' && at(end) <= '~' ? end + 1 : end;
}

std::string printable(std::string_view text) {
  std::string safe;
  safe.reserve(text.size());
  while (!text.empty()) {
    if (text.front() == '\x1b') {
      text.remove_prefix(escape_length(text));
      continue;
    }
    const auto [code, bytes] = take_character(text);
    const bool reorders = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    if (code == '\t' || code == '\n' || code == '\r') {
      safe += ' ';
    } else if (code >= 0x20 && (code < 0x7F || code >= 0xA0) && !reorders) {
      safe += bytes;
    }
  }
  return safe;
}

bool is_utf8(std::string_view text) { return utf8::is_valid(text.begin(), text.end()); }

size_t display_width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) width += width_of(take_character(text));
  return width;
}

std::string shorten(std::string_view text, size_t width) {
  if (display_width(text) <= width) return std::string(text);
  std::string clean = own_secrets().hide(text, Reliance::on_shapes);
  if (display_width(clean) <= width) return clean;
  text = clean;
  std::string cut;
  for (size_t used = 1; !text.empty();) {
    const Character character = take_character(text);
    used += width_of(character);
    if (used > width) break;
    cut += character.bytes;
  }
  return cut + "…";
}

}  // namespace trainmark
