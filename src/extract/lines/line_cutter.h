#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/decoder.h"

namespace trainmark {

/// A longer line is read in pieces, cut at a space.
constexpr size_t kLongestLine = size_t{256} << 10U;

/// Turns a stream's bytes, cut anywhere, into blocks of whole lines: UTF-8, with no escape
/// sequence, each ended by "\n". Ordinary text is passed on without being copied.
class LineCutter {
 public:
  using Sink = std::function<void(std::string_view lines)>;

  void feed(std::string_view bytes, const Sink& sink);
  /// Passes on a last line that has no end.
  void flush(const Sink& sink);

  [[nodiscard]] bool cut_a_line() const { return cut_a_line_; }

 private:
  void cut(std::string_view text, const Sink& sink);
  void pass_on(std::string_view lines, const Sink& sink);

  Decoder decoder_;
  std::string partial_;  ///< The line that has begun.
  std::string cleaned_;
  bool cut_a_line_ = false;
};

}  // namespace trainmark
