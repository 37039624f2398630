#include "extract/lines/line_cutter.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"

namespace trainmark {
namespace {

constexpr char kEscape = '\x1b';
constexpr size_t kNone = std::string_view::npos;

size_t first_line_end(std::string_view text) {
  const size_t feed = text.find('\n');
  return std::min(feed, text.substr(0, feed).find('\r'));
}

size_t last_line_end(std::string_view text) {
  const auto last = [](std::string_view part, char c) {
    const void* found = memrchr(part.data(), c, part.size());
    return found == nullptr ? kNone : static_cast<const char*>(found) - part.data();
  };
  const size_t start = last(text, '\n') + 1;
  return start + last(text.substr(start), '\r');
}

}  // namespace

void LineCutter::feed(std::string_view bytes, const Sink& sink) { cut(decoder_.feed(bytes), sink); }

void LineCutter::flush(const Sink& sink) {
  cut(decoder_.feed({}, true), sink);
  if (!partial_.empty()) cut("\n", sink);
}

void LineCutter::cut(std::string_view text, const Sink& sink) {
  while (!text.empty()) {
    const std::string_view room = text.substr(0, kLongestLine - partial_.size());
    const size_t end = partial_.empty() ? last_line_end(room) : first_line_end(room);
    const std::string_view taken = end == kNone ? room : room.substr(0, end + 1);
    text.remove_prefix(taken.size());
    if (end != kNone && partial_.empty()) {
      pass_on(taken, sink);
      continue;
    }
    partial_.append(taken);
    if (end != kNone) {
      pass_on(partial_, sink);
      partial_.clear();
    } else if (partial_.size() == kLongestLine) {
      // Cutting at a space keeps numbers whole.
      const size_t piece = std::min(partial_.rfind(' '), kLongestLine - 1) + 1;
      pass_on(partial_.substr(0, piece) + '\n', sink);
      partial_.erase(0, piece);
      cut_a_line_ = true;
    }
  }
}

void LineCutter::pass_on(std::string_view lines, const Sink& sink) {
  size_t escape = lines.find(kEscape);
  if (escape == kNone && lines.find('\r') == kNone) return sink(lines);
  cleaned_.clear();
  for (; escape != kNone; escape = lines.find(kEscape)) {
    cleaned_.append(lines.substr(0, escape));
    lines.remove_prefix(escape + escape_length(lines.substr(escape)));
  }
  cleaned_.append(lines);
  // CRLF leaves an empty line, which holds no sample and no cause.
  for (size_t at = cleaned_.find('\r'); at != kNone; at = cleaned_.find('\r', at)) {
    cleaned_[at] = '\n';
  }
  sink(cleaned_);
}

}  // namespace trainmark
