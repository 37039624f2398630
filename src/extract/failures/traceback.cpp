#include "extract/failures/traceback.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/text.h"

namespace trainmark {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr size_t kPatience = 200;
constexpr size_t kMostOpen = 4096;

/// The number that `text` starts with, if `after` follows it.
std::optional<int> number_before(std::string_view text, std::string_view after) {
  int number = 0;
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (fault != std::errc() || !text.substr(end - text.data()).starts_with(after)) return {};
  return number;
}

/// "KeyError: 'labels'", "socket.timeout: timed out", "KeyboardInterrupt".
bool is_exception(std::string_view text) {
  const std::string_view name = text.substr(0, text.find(':'));
  const auto in_name = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.';
  };
  const auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
  return std::ranges::all_of(name, in_name) && std::ranges::any_of(name, is_lower) &&
         ((name[0] >= 'A' && name[0] <= 'Z') || (contains(name, ".") && name.size() < text.size()));
}

}  // namespace

int rank_of(std::string_view line) {
  if (const size_t at = line.find("[rank"); at != kNone) {
    if (const auto rank = number_before(line.substr(at + 5), "]:")) return *rank;
  }
  if (line.starts_with("[default")) return number_before(line.substr(8), "]:").value_or(-1);
  if (line.starts_with('[')) {
    return number_before(line.substr(line.find(',') + 1), "]<").value_or(-1);
  }
  return number_before(trim(line), ":").value_or(-1);
}

bool TracebackReader::read(std::string_view line) {
  const int rank = rank_of(line);
  const bool opens = contains(line, kOpening);
  if ((opens || contains(line, kIgnored)) && open_.size() < kMostOpen) {
    Open& open = open_[rank];
    open.is_ignored = open.is_ignored || !opens;
    open.waiting += opens ? 1 : 0;
    lines_since_frame_ = 0;
    return false;
  }
  if (++lines_since_frame_ > kPatience) open_.clear();
  const auto found = open_.find(rank);
  if (found == open_.end()) return false;
  Open& open = found->second;
  if (const size_t frame = line.find("  File \""); frame != kNone) {
    open.margin = frame;
    lines_since_frame_ = 0;
    return false;
  }
  if (!is_exception(line.substr(std::min(open.margin.value_or(0), line.size())))) return false;
  const bool counts = !open.is_ignored && open.waiting > 0;
  if (open.waiting <= 1) {
    open_.erase(found);
  } else {
    --open.waiting;
  }
  return counts;
}

}  // namespace trainmark
