#include "extract/patterns/pattern_syntax.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace trainmark {
namespace {

constexpr std::string_view kNotFinite = "[-+]?(?<![A-Za-z])(?i:nan|inf(?:inity)?)(?![A-Za-z0-9_])|";
/// PCRE2 refuses deeper nesting itself.
constexpr int kDeepest = 250;

using Literals = std::vector<std::string>;

/// Long literals are rare, up to a point; and the fewer the better.
size_t worth(const Literals& literals) {
  if (literals.empty()) return 0;
  size_t shortest = 16;
  for (const std::string& literal : literals) shortest = std::min(shortest, literal.size());
  return shortest * 8 - std::min<size_t>(literals.size(), 7);
}

bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }

class Translator {
 public:
  Translator(std::string_view pattern, bool or_not_finite, bool on_characters)
      : pattern_(pattern), or_not_finite_(or_not_finite) {
    result_.is_unicode = on_characters || !std::all_of(pattern.begin(), pattern.end(), is_ascii) ||
                         contains(pattern, "\\u") || contains(pattern, "\\U");
  }

  Translation translate() && {
    result_.literals = alternatives(0);
    copy(pattern_.size() - at_);
    if (!understood_) result_.literals.clear();
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::string_view rest() const { return pattern_.substr(at_); }
  [[nodiscard]] char peek(size_t ahead = 0) const {
    return at_ + ahead < pattern_.size() ? pattern_[at_ + ahead] : '\0';
  }

  void replace(size_t count, std::string_view text) {
    result_.text += text;
    result_.origins.resize(result_.text.size(), at_);
    at_ = std::min(at_ + count, pattern_.size());
  }

  void copy(size_t count) {
    for (; count > 0 && at_ < pattern_.size(); --count) {
      if (captures_open_ > 0 && peek() == '.') result_.has_decimal_point = true;
      replace(1, rest().substr(0, 1));
    }
  }

  void copy_through(char last) { copy(std::min(rest().find(last), rest().size()) + 1); }

  Literals alternatives(int depth) {
    Literals all = sequence(depth);
    while (peek() == '|') {
      copy(1);
      const Literals more = sequence(depth);
      if (more.empty()) all.clear();
      if (!all.empty()) all.insert(all.end(), more.begin(), more.end());
    }
    return all;
  }

  Literals sequence(int depth) {
    Literals best;
    std::string run;
    const auto offer = [&](const Literals& literals) {
      if (worth(literals) > worth(best)) best = literals;
    };
    const auto end_run = [&] {
      if (!run.empty()) offer({run});
      run.clear();
    };
    while (at_ < pattern_.size() && peek() != '|' && peek() != ')') {
      const bool is_group = peek() == '(';
      const Literals inner = is_group ? group(depth) : Literals{};
      const char plain = is_group ? '\0' : atom();
      const size_t before = at_;
      const bool is_needed = quantifier();
      if (is_needed) offer(inner);
      if (is_needed && plain != '\0' && (plain != '\n' || !run.empty())) run += plain;
      if (plain == '\0' || plain == '\n' || at_ != before) end_run();
    }
    end_run();
    return best;
  }

  /// Returns the character that the atom stands for, or 0 if it is no plain ASCII character.
  /// The end of the line stands for the "\n" that follows it.
  char atom() {
    const char c = peek();
    if (c == '\\') return escape(false);
    if (c == '[') {
      character_class();
      return '\0';
    }
    copy(1);
    if (c == '$') return '\n';
    return c == '.' || c == '^' || c == '\n' || !is_ascii(c) ? '\0' : c;
  }

  char escape(bool in_class) {
    const char c = peek(1);
    if (std::isalnum(static_cast<unsigned char>(c)) == 0) {
      copy(2);
      return is_ascii(c) && c != '\n' ? c : '\0';
    }
    if (c == 'Z') {
      replace(2, "\\z");
    } else if (c == 'u' || c == 'U') {
      const size_t digits = c == 'u' ? 4 : 8;
      replace(2 + digits, fmt::format("\\x{{{}}}", rest().substr(2, digits)));
    } else if (c == 'w' && !result_.is_unicode) {
      // Patterns of plain ASCII run on bytes, where those of accented letters must count too.
      replace(2, in_class ? "\\x80-\\xff\\w" : "[\\w\\x80-\\xff]");
    } else {
      if (!contains("dDsSwWbBAtnrfva", rest().substr(1, 1))) understood_ = false;
      copy(2);
    }
    return '\0';
  }

  void character_class() {
    copy(peek(1) == '^' ? 2 : 1);
    if (peek() == ']') copy(1);
    while (at_ < pattern_.size() && peek() != ']') {
      const bool is_set = peek() == '\\' && contains("dDsSwW", rest().substr(1, 1));
      if (peek() == '\\') {
        escape(true);
      } else if (peek() == '[') {
        replace(1, "\\[");  // Python has no [:alpha:].
      } else {
        copy(1);
      }
      if (is_set && peek() == '-') replace(1, "\\-");
    }
    copy(1);
  }

  Literals group(int depth) {
    if (depth > kDeepest) {
      copy(rest().size());
      return {};
    }
    const bool is_named = rest().starts_with("(?P<") ||
                          (rest().starts_with("(?<") && peek(3) != '=' && peek(3) != '!');
    const bool captures = is_named || (peek(1) != '?' && peek(1) != '*');
    bool is_needed = true;
    if (captures) {
      copy_through(is_named ? '>' : '(');
      is_needed = !or_not_finite_ || captures_open_ > 0;
      if (!is_needed) replace(0, kNotFinite);
    } else {
      is_needed = group_options();
    }
    captures_open_ += captures ? 1 : 0;
    const Literals inner = alternatives(depth + 1);
    captures_open_ -= captures ? 1 : 0;
    copy(1);
    return is_needed ? inner : Literals{};
  }

  /// Passes the opening of a group that does not capture. False unless its content must match.
  bool group_options() {
    for (const std::string_view opening : {"(?:", "(?>", "(?=", "(?<=", "(?!", "(?<!"}) {
      if (!rest().starts_with(opening)) continue;
      copy(opening.size());
      if (opening.back() == '=') result_.consumes_literal = false;
      return opening.back() != '!';
    }
    if (peek(1) != '?') understood_ = false;
    copy(2);
    while (at_ < pattern_.size() && contains("aiLmsux-", rest().substr(0, 1))) {
      if (peek() == 'x') understood_ = false;
      // Python's choices of alphabet have no letter in PCRE2.
      replace(1, contains("aLu", rest().substr(0, 1)) ? "" : rest().substr(0, 1));
    }
    if (peek() == ':') {
      copy(1);
    } else if (peek() != ')') {
      understood_ = false;
    }
    return true;
  }

  /// Passes a quantifier, if one follows. False if it allows no occurrence at all.
  bool quantifier() {
    bool is_needed = peek() == '+';
    if (peek() == '{') {
      const size_t end = rest().find_first_not_of("0123456789,", 1);
      if (end == 1 || end == std::string_view::npos || peek(end) != '}') return true;
      is_needed = peek(1) != '0' && peek(1) != ',';
      replace(1, peek(1) == ',' ? "{0" : "{");
      copy(end);
    } else if (peek() == '*' || peek() == '?' || peek() == '+') {
      copy(1);
    } else {
      return true;
    }
    if (peek() == '?' || peek() == '+') copy(1);
    return is_needed;
  }

  std::string_view pattern_;
  bool or_not_finite_;
  size_t at_ = 0;
  int captures_open_ = 0;
  bool understood_ = true;  ///< False once syntax was met that may hide what a match needs.
  Translation result_;
};

}  // namespace

Translation translate_pattern(std::string_view pattern, bool or_not_finite, bool on_characters) {
  return Translator(pattern, or_not_finite, on_characters).translate();
}

}  // namespace trainmark
