#include "extract/lines/excerpt.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/text.h"

namespace trainmark {
namespace {

constexpr size_t kKept = 8192;
constexpr size_t kWidestQuote = 1000;

}  // namespace

void Excerpt::add(std::string_view lines) {
  seen_ += lines.size();
  head_.append(lines.substr(0, kKept - head_.size()));
  if (tail_.size() + lines.size() > 2 * kKept) {
    tail_.erase(0, lines.size() >= kKept ? tail_.size() : tail_.size() - kKept);
  }
  tail_.append(lines.substr(lines.size() - std::min(lines.size(), kKept)));
}

std::string_view Excerpt::tail() const {
  std::string_view lines = tail_;
  if (seen_ <= kKept) return lines;
  lines.remove_prefix(lines.size() - kKept);
  take_line(lines);
  return lines;
}

std::string Excerpt::head_and_tail() const {
  return (seen_ <= kKept ? "" : head_.substr(0, head_.rfind('\n') + 1)).append(tail());
}

std::string quotable(std::string_view line) {
  return shorten(trim(printable(trim(line).substr(0, 4 * kWidestQuote))), kWidestQuote);
}

std::string nearest_line(std::string_view lines, std::string_view wanted) {
  const std::string words = lowercase(wanted);
  const auto is_letter = [](char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; };
  std::set<std::string> triples;
  for (size_t at = 0; at + 3 <= words.size(); ++at) {
    const std::string triple = words.substr(at, 3);
    if (std::ranges::all_of(triple, is_letter)) triples.insert(triple);
  }
  std::string_view nearest;
  size_t best = 0;
  while (!lines.empty()) {
    const std::string_view line = trim(take_line(lines));
    const std::string lower = lowercase(line);
    const size_t shared =
        std::ranges::count_if(triples, [&](const std::string& t) { return contains(lower, t); });
    const size_t score = 2 * shared + (line.find_first_of("0123456789") < line.size() ? 1 : 0);
    if (line.empty() || score < best) continue;
    best = score;
    nearest = line;
  }
  return quotable(nearest);
}

}  // namespace trainmark
