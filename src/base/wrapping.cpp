#include "base/wrapping.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace trainmark {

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
  std::vector<std::string> lines;
  size_t used = 0;
  for (const std::string& word : unbreakable_words(text)) {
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

std::vector<std::string> wrap(std::string_view text, size_t width) {
  const std::string plain = printable(text);
  std::vector<std::string> lines;
  for (std::string_view rest = plain; !rest.empty();) {
    size_t end = 0;
    for (size_t used = 0; end < rest.size();) {
      size_t next = end + 1;
      while (next < rest.size() && (static_cast<unsigned char>(rest[next]) & 0xC0U) == 0x80) ++next;
      used += next == end + 1 ? 1 : display_width(rest.substr(end, next - end));
      if (used > width && end > 0) break;
      end = next;
    }
    if (end < rest.size()) {
      const size_t space = rest.substr(0, end + 1).rfind(' ');
      const size_t joint = rest.substr(0, end).find_last_of("/_-,");
      if (space != std::string_view::npos && space > 0) {
        end = space;
      } else if (joint != std::string_view::npos && joint > end / 3) {
        end = joint + 1;
      }
    }
    lines.emplace_back(rest.substr(0, end));
    rest.remove_prefix(std::min(rest.find_first_not_of(' ', end), rest.size()));
  }
  return lines;
}

}  // namespace trainmark
