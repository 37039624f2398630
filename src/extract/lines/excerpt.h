#pragma once

#include <string>
#include <string_view>

namespace trainmark {

/// The first and the last lines of a stream, kept to explain what went wrong.
class Excerpt {
 public:
  void add(std::string_view lines);

  /// Whole lines only.
  [[nodiscard]] std::string_view tail() const;
  [[nodiscard]] std::string head_and_tail() const;

 private:
  std::string head_;
  std::string tail_;
  size_t seen_ = 0;
};

/// A log's line as it can stand in a cause: printable, trimmed and of bounded length.
[[nodiscard]] std::string quotable(std::string_view line);

/// The line that has most in common with the words of `wanted`, or else the last one.
[[nodiscard]] std::string nearest_line(std::string_view lines, std::string_view wanted);

}  // namespace trainmark
