#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace trainmark {

/// The rank that a launcher's prefix names: "[rank3]:", "[1,3]<stderr>:" or srun's "3: ".
/// -1 for a line without one.
[[nodiscard]] int rank_of(std::string_view line);

/// Follows the Python tracebacks of one stream to their exceptions, under any prefix and with the
/// lines of several ranks mixed.
class TracebackReader {
 public:
  /// Lines that `read` must be shown even while nothing is open.
  static constexpr std::string_view kOpening = "Traceback (most recent call last)";
  static constexpr std::string_view kIgnored = "Exception ignored";

  /// While this holds, `read` must be shown every line.
  [[nodiscard]] bool is_open() const { return !open_.empty(); }

  /// True if the line is the exception that ends a traceback, and Python did not ignore it.
  bool read(std::string_view line);

 private:
  struct Open {
    std::optional<size_t> margin;  ///< The width of the prefix, known from the first frame.
    bool is_ignored = false;
    size_t waiting = 0;  ///< Processes that share a prefix can each have one open.
  };

  std::map<int, Open> open_;
  size_t lines_since_frame_ = 0;
};

}  // namespace trainmark
