#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trainmark {

/// The rank that a launcher's prefix names: "[rank3]:", "[1,3]<stderr>:" or srun's "3: ".
/// -1 for a line without one.
[[nodiscard]] int rank_of(std::string_view line);

/// Follows the Python tracebacks of one stream to their exceptions, under any prefix and with the
/// lines of several ranks mixed.
class TracebackReader {
 public:
  /// The exception that ends a traceback.
  struct End {
    bool is_of_clean_up = false;
    bool wraps_the_last = false;  ///< It was raised `from` the one before.
  };

  /// Of the lines that `read` must be shown even while nothing is open.
  [[nodiscard]] static std::vector<std::string> literals();

  /// While this holds, `read` must be shown every line.
  [[nodiscard]] bool is_open() const { return !open_.empty(); }

  /// Nothing unless the line is the exception of a traceback, and Python did not ignore it.
  std::optional<End> read(std::string_view line);

  /// The line is a frame of code that runs as a process shuts down.
  void note_clean_up(std::string_view line);

 private:
  struct Open {
    std::optional<size_t> margin;  ///< The width of the prefix, known from the first frame.
    bool is_ignored = false;
    End end;
    /// The log began after its first line, so it may be a stack that a warning printed.
    bool is_headless = false;
    size_t waiting = 0;  ///< Processes that share a prefix can each have one open.
  };

  std::map<int, Open> open_;
  size_t lines_since_frame_ = 0;
};

}  // namespace trainmark
