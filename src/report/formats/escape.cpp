#include "report/formats/escape.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "base/units.h"

namespace trainmark {
namespace {

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

/// Whether the character would open a heading or a list, as the start of a line.
bool opens_block(std::string_view text, size_t at) {
  if (at + 1 >= text.size() || (text[at + 1] != ' ' && text[at] != '#')) return false;
  if (at == 0) return contains("#+-", text.substr(0, 1));
  return (text[at] == '.' || text[at] == ')') && text.find_first_not_of("0123456789") == at;
}

}  // namespace

std::string escape_markdown(std::string_view text) {
  const std::string plain(trim(printable(text)));
  std::string safe;
  for (size_t at = 0; at < plain.size(); ++at) {
    const char c = plain[at];
    if (c == '<' || c == '>' || c == '&') {
      safe += c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;";
      continue;
    }
    const bool inside_word =
        c == '_' && at > 0 && is_alphanumeric(plain[at - 1]) && is_alphanumeric(plain[at + 1]);
    const bool special = std::string_view("\\`*_[]|~$").find(c) != std::string_view::npos;
    if ((special && !inside_word) || opens_block(plain, at)) safe += '\\';
    safe += c;
  }
  return safe;
}

std::string markdown_code(std::string_view text) {
  std::string lines;
  for (const std::string& line : split(text, '\n')) lines += printable(line) + '\n';
  std::string fence = "```";
  while (contains(lines, fence)) fence += fence;
  return fence + '\n' + lines + fence + '\n';
}

std::string escape_markup(std::string_view text) {
  std::string safe;
  for (const char c : printable(text)) {
    if (c == '<' || c == '>' || c == '&') {
      safe += c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;";
    } else if (c == '"' || c == '\'') {
      safe += c == '"' ? "&quot;" : "&#39;";
    } else {
      safe += c;
    }
  }
  // XML forbids U+FFFE and U+FFFF.
  return replace_all(replace_all(std::move(safe), "\xEF\xBF\xBE", ""), "\xEF\xBF\xBF", "");
}

std::string escape_csv(std::string_view text) {
  std::string safe = printable(text);
  const std::string_view start = trim(safe).substr(0, 1);
  if (!start.empty() && contains("=+-@", start) && !parse_number(safe)) safe.insert(0, "'");
  if (safe.find_first_of(",\";") == std::string::npos) return safe;
  return '"' + replace_all(std::move(safe), "\"", "\"\"") + '"';
}

}  // namespace trainmark
