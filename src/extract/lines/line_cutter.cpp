#include "extract/lines/line_cutter.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"

namespace trainmark {
namespace {

constexpr char kEscape = '\x1b';
constexpr size_t kNone = std::string_view::npos;
constexpr size_t kBytesThatShowEncoding = 4;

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

/// The length of the escape sequence that `text` starts with. It never takes in a line's end, of
/// which the text has one.
size_t escape_length(std::string_view text) {
  size_t end = 1;
  const auto pass = [&](char least, char most) {
    while (text[end] >= least && text[end] <= most) ++end;
  };
  if (text[1] == ']') {
    end = text.find_first_of("\a\x1b\r\n", 2);
    return text[end] == '\a' ? end + 1 : end;
  }
  if (text[1] == '[') {
    end = 2;
    pass(' ', '?');
  } else {
    pass(' ', '/');
  }
  return text[end] >= '0' && text[end] <= '~' ? end + 1 : end;
}

}  // namespace

void LineCutter::feed(std::string_view bytes, const Sink& sink) {
  if (encoding_ == Encoding::unknown) {
    const size_t taken = std::min(bytes.size(), kBytesThatShowEncoding - waiting_.size());
    waiting_.append(bytes.substr(0, taken));
    bytes.remove_prefix(taken);
    if (waiting_.size() < kBytesThatShowEncoding) return;
    detect_encoding();
    decode_waiting(sink);
  }
  if (encoding_ == Encoding::utf8) return cut(bytes, sink);
  waiting_.append(bytes);
  decode_waiting(sink);
}

void LineCutter::flush(const Sink& sink) {
  if (encoding_ == Encoding::unknown) {
    detect_encoding();
    decode_waiting(sink);
  }
  if (!partial_.empty()) cut("\n", sink);
}

void LineCutter::detect_encoding() {
  const auto zeros_at = [&](size_t at) {
    return waiting_.size() == kBytesThatShowEncoding && waiting_[at] == 0 &&
           waiting_[at + 2] == 0 && waiting_[1 - at] != 0 && waiting_[3 - at] != 0;
  };
  encoding_ = waiting_.starts_with("\xFF\xFE") || zeros_at(1)   ? Encoding::utf16_little
              : waiting_.starts_with("\xFE\xFF") || zeros_at(0) ? Encoding::utf16_big
                                                                : Encoding::utf8;
  for (const std::string_view mark : {"\xFF\xFE", "\xFE\xFF", "\xEF\xBB\xBF"}) {
    if (waiting_.starts_with(mark)) waiting_.erase(0, mark.size());
  }
}

void LineCutter::decode_waiting(const Sink& sink) {
  size_t whole = waiting_.size();
  if (encoding_ == Encoding::utf8) {
    cut(waiting_, sink);
  } else {
    const bool little = encoding_ == Encoding::utf16_little;
    whole -= whole % 2;
    const bool ends_in_half_a_pair =
        whole >= 2 && static_cast<unsigned char>(waiting_[whole - (little ? 1 : 2)]) >> 2U == 0x36;
    if (ends_in_half_a_pair) whole -= 2;
    cut(decode_text((little ? "\xFF\xFE" : "\xFE\xFF") + waiting_.substr(0, whole)), sink);
  }
  waiting_.erase(0, whole);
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

std::string_view take_line(std::string_view& lines) {
  const std::string_view line = lines.substr(0, lines.find('\n'));
  lines.remove_prefix(std::min(line.size() + 1, lines.size()));
  return line;
}

}  // namespace trainmark
