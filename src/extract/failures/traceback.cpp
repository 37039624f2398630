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
/// A frame's source line, and the carets under it.
constexpr size_t kLinesOfFrame = 3;
constexpr std::string_view kOpening = "Traceback (most recent call last)";
constexpr std::string_view kFrame = "  File \"";
constexpr std::string_view kIgnored = "Exception ignored";
constexpr std::string_view kAtExit = "Error in atexit";
constexpr std::string_view kDirectCause = "was the direct cause of the following";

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
    if (const auto rank = number_before(line.substr(at + 5), "]")) return *rank;
  }
  if (line.starts_with("[default")) return number_before(line.substr(8), "]:").value_or(-1);
  if (line.starts_with('[')) {
    return number_before(line.substr(line.find(',') + 1), "]<").value_or(-1);
  }
  return number_before(trim(line), ":").value_or(-1);
}

std::vector<std::string> TracebackReader::literals() {
  return {std::string(kOpening), std::string(kFrame), std::string(kIgnored), std::string(kAtExit),
          std::string(kDirectCause)};
}

void TracebackReader::note_clean_up(std::string_view line) {
  const auto found = open_.find(rank_of(line));
  if (found != open_.end()) found->second.end.is_of_clean_up = true;
}

std::optional<TracebackReader::End> TracebackReader::read(std::string_view line) {
  const int rank = rank_of(line);
  if (open_.size() >= kMostOpen) open_.clear();
  if (contains(line, kOpening) || contains(line, kIgnored) || contains(line, kAtExit) ||
      contains(line, kDirectCause)) {
    Open& open = open_[rank];
    if (open.is_headless) open = {};
    open.is_ignored = open.is_ignored || contains(line, kIgnored);
    open.end.is_of_clean_up = open.end.is_of_clean_up || contains(line, kAtExit);
    open.end.wraps_the_last = open.end.wraps_the_last || contains(line, kDirectCause);
    open.waiting += contains(line, kOpening) ? 1 : 0;
    lines_since_frame_ = 0;
    return std::nullopt;
  }
  if (const size_t frame = line.find(kFrame); frame != kNone) {
    open_.try_emplace(rank, Open{.is_headless = true, .waiting = 1}).first->second.margin = frame;
    lines_since_frame_ = 0;
    return std::nullopt;
  }
  if (++lines_since_frame_ > kPatience) open_.clear();
  const auto found = open_.find(rank);
  if (found == open_.end()) return std::nullopt;
  Open& open = found->second;
  const std::string_view text = line.substr(std::min(open.margin.value_or(0), line.size()));
  if (open.is_headless) {
    const std::string_view name = text.substr(0, text.find(':'));
    if (!name.ends_with("Error") && !name.ends_with("Exception")) {
      if (lines_since_frame_ >= kLinesOfFrame) open_.erase(found);
      return std::nullopt;
    }
  }
  if (!is_exception(text)) return std::nullopt;
  const auto end = !open.is_ignored && open.waiting > 0 ? std::optional(open.end) : std::nullopt;
  if (open.waiting <= 1) {
    open_.erase(found);
  } else {
    --open.waiting;
  }
  return end;
}

}  // namespace trainmark
