#include "base/wrapping.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace trainmark {
namespace {

std::vector<std::string> fill_lines(const std::vector<std::string>& words, size_t width) {
  std::vector<std::string> lines;
  size_t used = 0;
  for (const std::string& word : words) {
    const size_t length = display_width(word);
    if (!lines.empty() && used + 1 + length <= width) {
      lines.back() += ' ' + word;
      used += 1 + length;
    } else if (!word.empty()) {
      lines.push_back(word);
      used = length;
    }
  }
  return lines;
}

/// How many bytes of the word go on its first line: all that fit, or those up to a late "/" or "-".
size_t first_break(std::string_view word, size_t width) {
  size_t end = 0;
  for (size_t used = 0; end < word.size();) {
    size_t next = end + 1;
    while (next < word.size() && (static_cast<unsigned char>(word[next]) & 0xC0U) == 0x80) ++next;
    used += display_width(word.substr(end, next - end));
    if (used > width && end > 0) {
      const size_t joint = word.substr(0, end).find_last_of("/_-,");
      return joint != std::string_view::npos && joint > end / 3 ? joint + 1 : end;
    }
    end = next;
  }
  return end;
}

}  // namespace

std::vector<std::string> unbreakable_words(std::string_view text) {
  std::vector<std::string> words;
  for (std::string& word : split(printable(text), ' ')) {
    const bool follows_number = !words.empty() && !words.back().empty() &&
                                std::isdigit(static_cast<unsigned char>(words.back().back())) != 0;
    if (follows_number &&
        is_among(word.substr(0, word.find_first_of(".,;:)")),
                 {"B", "KiB", "MiB", "GiB", "TiB", "µs", "ms", "s", "min", "h"})) {
      words.back() += ' ' + word;
    } else {
      words.push_back(std::move(word));
    }
  }
  return words;
}

std::vector<std::string> wrap_words(std::string_view text, size_t width) {
  return fill_lines(unbreakable_words(text), width);
}

std::vector<std::string> wrap(std::string_view text, size_t width) {
  std::vector<std::string> pieces;
  for (const std::string& word : unbreakable_words(text)) {
    for (std::string_view rest = word; !rest.empty(); rest.remove_prefix(pieces.back().size())) {
      pieces.emplace_back(rest.substr(0, first_break(rest, width)));
    }
  }
  return fill_lines(pieces, width);
}

std::string continued_command(const std::vector<std::string>& pieces, size_t width, size_t indent) {
  constexpr std::string_view kContinues = " \\";
  std::string text;
  size_t used = 0;
  for (const std::string& piece : pieces) {
    const size_t length = display_width(printable(piece));
    if (used > 0 && used + 1 + length + kContinues.size() > width) {
      text += fmt::format("{}\n{:{}}", kContinues, "", indent);
      used = indent;
    } else if (used > 0) {
      text += ' ';
      ++used;
    }
    text += piece;
    used += length;
  }
  return text;
}

}  // namespace trainmark
