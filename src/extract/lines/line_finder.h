#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace trainmark {

/// Finds, in one pass over a block of lines, those that hold any of many literals, so that patterns
/// run only where they can match. Letter case is ignored.
class LineFinder {
 public:
  struct Hit {
    uint32_t start = 0;  ///< Of the line, in the block.
    uint32_t size = 0;   ///< Without its end.
    uint32_t watcher = 0;
    uint32_t most = 1;   ///< The line holds the watcher's literals no more often than this.
    uint32_t first = 0;  ///< None of them begins before this place in the line.
  };

  LineFinder() : LineFinder(std::vector<std::vector<std::string>>{}) {}
  /// Watcher `i` is told of lines that hold one of `literals[i]`, or of all lines if that is empty.
  explicit LineFinder(const std::vector<std::vector<std::string>>& literals);

  /// Replaces `hits` by those of the block: by line, then by watcher, and none twice.
  void find(std::string_view lines, std::vector<Hit>& hits) const;

 private:
  struct Literals;

  std::shared_ptr<Literals> literals_;  ///< Null if there is none.
  std::vector<uint32_t> every_line_;    ///< Watchers without a literal.
};

}  // namespace trainmark
