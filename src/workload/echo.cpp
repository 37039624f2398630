#include "workload/echo.h"

#include <unistd.h>

#include <climits>
#include <utility>

#include "base/text.h"
#include "os/descriptor.h"
#include "os/terminal.h"

namespace trainmark {
namespace {

constexpr size_t kMostWaiting = size_t{32} << 20U;
constexpr size_t kLongestUnfinished = size_t{64} << 10U;

}  // namespace

void Echo::enqueue(size_t stream, std::string_view lines) {
  if (dropped_ > 0 || waiting_.size() - written_ > kMostWaiting) {
    dropped_ += lines.size();
  } else {
    waiting_ += cleaners_.at(stream).clean(lines);
  }
}

void Echo::add(size_t stream, std::string_view bytes) {
  std::string& text = unfinished_.at(stream).append(bytes);
  const size_t whole = text.size() > kLongestUnfinished && !contains(bytes, "\n")
                           ? text.size()
                           : text.find_last_of("\r\n") + 1;
  enqueue(stream, std::string_view(text).substr(0, whole));
  text.erase(0, whole);
}

bool Echo::write_some() {
  while (written_ < waiting_.size() && has_room(STDERR_FILENO)) {
    const std::string_view part = std::string_view(waiting_).substr(written_, PIPE_BUF);
    static_cast<void>(write_all(STDERR_FILENO, part));
    written_ += part.size();
  }
  if (2 * written_ >= waiting_.size()) waiting_.erase(0, std::exchange(written_, 0));
  return !waiting_.empty();
}

void Echo::flush() {
  for (size_t stream = 0; stream < unfinished_.size(); ++stream)
    enqueue(stream, unfinished_[stream]);
  static_cast<void>(write_all(STDERR_FILENO, std::string_view(waiting_).substr(written_)));
  if (dropped_ > 0) {
    warn(fmt::format("--verbose left out {} that were not read in time; the logs have them",
                     format_bytes(static_cast<double>(dropped_))));
  }
  *this = {};
}

}  // namespace trainmark
