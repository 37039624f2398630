#pragma once

#include <array>
#include <string>
#include <string_view>

#include "base/secrets.h"

namespace trainmark {

/// Copies trials' output to standard error, without secrets. It never waits for the reader while an
/// attempt runs, since the trial would then wait for us.
class Echo {
 public:
  /// `stream` is 0 or 1. A line is passed on once it is whole.
  void add(size_t stream, std::string_view bytes);

  /// Writes as much as the reader takes at once. Returns whether more is waiting.
  bool write_some();

  /// Writes all the rest, however long that takes.
  void flush();

 private:
  void enqueue(size_t stream, std::string_view lines);

  std::array<std::string, 2> unfinished_;
  std::array<LogCleaner, 2> cleaners_;
  std::string waiting_;
  size_t written_ = 0;  ///< Of `waiting_`.
  size_t dropped_ = 0;
};

}  // namespace trainmark
