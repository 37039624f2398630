#pragma once

#include <cstdint>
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
    uint32_t most = 1;  ///< The line holds the watcher's literals no more often than this.
  };

  LineFinder() : LineFinder(std::vector<std::vector<std::string>>{}) {}
  /// Watcher `i` is told of lines that hold one of `literals[i]`, or of all lines if that is empty.
  explicit LineFinder(const std::vector<std::vector<std::string>>& literals);

  /// Replaces `hits` by those of the block: by line, then by watcher, and none twice.
  void find(std::string_view lines, std::vector<Hit>& hits) const;

 private:
  struct Literal {
    std::string text;  ///< Folded.
    uint32_t watcher = 0;
  };
  /// A place in a literal, by which it is looked up. The literal's first and last bytes confirm it.
  struct Gram {
    uint64_t head = 0;
    uint64_t tail = 0;
    uint64_t mask = 0;  ///< The bytes of a word that `head` and `tail` fill.
    uint32_t offset = 0;
    uint32_t tail_offset = 0;
    uint32_t watcher = 0;
  };

  void index(const Literal& literal);
  template <size_t Stride>
  void probe_all(std::string_view lines, std::vector<Hit>& hits) const;
  void find_without_table(std::string_view lines, std::vector<Hit>& hits) const;
  void confirm(std::string_view lines, size_t at, std::vector<Hit>& hits) const;

  std::vector<Literal> short_;        ///< Too short for the table; each takes a pass of its own.
  std::vector<uint32_t> every_line_;  ///< Watchers without a literal.
  size_t stride_ = 4;
  std::vector<uint8_t> table_;  ///< A gram's hash to its place in `chains_`; 0 for none.
  std::vector<std::vector<Gram>> chains_;
  size_t chains_used_ = 0;
};

}  // namespace trainmark
