#include "workload/log_writer.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace trainmark {

LogWriter::LogWriter(const Path& path, Bytes head, Bytes tail)
    : name_(path.filename()), file_(create_file(path)), head_(head.count), tail_(tail.count) {}

void LogWriter::write(std::string_view bytes) {
  if (fault_.empty() && !write_all(file_.get(), bytes)) {
    fault_ = system_failure(name_ + " is incomplete").what();
  }
}

void LogWriter::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const uint64_t at = seen_ < head_ ? 0 : (seen_ - head_) % tail_;
    const std::string_view part = bytes.substr(0, seen_ < head_ ? head_ - seen_ : tail_ - at);
    if (seen_ < head_) {
      write(part);
    } else {
      ring_.replace(at, part.size(), part);
    }
    seen_ += part.size();
    bytes.remove_prefix(part.size());
  }
}

std::string LogWriter::finish() {
  const auto close = [&] {
    if (!file_.close() && fault_.empty()) fault_ = system_failure(name_ + " is incomplete").what();
  };
  if (seen_ <= head_ + tail_) {
    write(ring_);
    close();
    return fault_;
  }
  const std::string gap = format_bytes(static_cast<double>(seen_ - head_ - tail_));
  const size_t oldest = (seen_ - head_) % tail_;
  write(fmt::format("\n[trainmark left out {} here]\n", gap));
  write(std::string_view(ring_).substr(oldest));
  write(std::string_view(ring_).substr(0, oldest));
  close();
  if (!fault_.empty()) return fault_;
  return fmt::format("{} lacks {} from its middle; the metrics saw all of it", name_, gap);
}

}  // namespace trainmark
