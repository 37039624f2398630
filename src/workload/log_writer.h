#pragma once

#include <string>
#include <string_view>

#include "os/files.h"

namespace trainmark {

/// One stream's log. Of a flood it keeps the head and the tail.
class LogWriter {
 public:
  explicit LogWriter(const Path& path, Bytes head = mebibytes(248), Bytes tail = mebibytes(8));

  void append(std::string_view bytes);

  /// Writes the tail. Returns a warning if the file lacks anything, else nothing.
  [[nodiscard]] std::string finish();

 private:
  void write(std::string_view bytes);

  std::string name_;
  Descriptor file_;
  uint64_t head_;
  uint64_t tail_;
  uint64_t seen_ = 0;
  std::string ring_;  ///< What came after the head, wrapping round at `tail_`.
  std::string fault_;
};

}  // namespace trainmark
