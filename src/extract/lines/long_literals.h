#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace trainmark {

/// Where a literal was found.
struct Occurrence {
  uint32_t start = 0;
  uint32_t literal = 0;
};

/// Finds many literals of seven bytes or more, in any letter case, by looking at only every fourth
/// place of a text.
///
/// Wherever such a literal stands, one of the four 4-byte pieces of any seven of its bytes lies at
/// a multiple of four. So a table holds the hashes of those pieces, and the whole literal is
/// compared only where a piece is in it. The seven bytes are those that are rarest in the text so
/// far. With the hundred literals of the failures this is several times faster than Vectorscan,
/// which looks at every place and always takes a literal's end.
class LongLiterals {
 public:
  static constexpr size_t kShortest = 7;

  /// False if the literal is too short, or there are too many.
  bool add(std::string_view text, uint32_t number);

  /// Appends those in `text`, in no order within a line.
  void find(std::string_view text, std::vector<Occurrence>& found);

 private:
  struct Literal {
    std::string text;  ///< In lower case.
    uint32_t number = 0;
  };
  struct Piece {
    uint64_t head = 0;    ///< Its literal's first seven bytes, which rule out most places.
    uint32_t offset = 0;  ///< In its literal.
    uint32_t literal = 0;
    uint32_t next = 0;  ///< In its chain; 0 for none.
  };

  void choose_pieces(std::string_view sample);
  void compare(std::string_view text, size_t at, std::vector<Occurrence>& found) const;

  std::vector<Literal> literals_;
  std::vector<Piece> pieces_;       ///< The first is not used.
  std::vector<uint8_t> is_wanted_;  ///< For each hash, whether a piece has it.
  std::vector<uint16_t> firsts_;    ///< The first piece of each chain.
  size_t searched_ = 0;
  size_t next_choice_ = 0;
};

}  // namespace trainmark
