#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace trainmark {

/// Turns the bytes of a file or a log, cut anywhere, into UTF-8 without a byte order mark. They may
/// be UTF-8 or UTF-16, which is what Windows shells and spreadsheets write.
class Decoder {
 public:
  /// The text that is complete so far; valid until the next call. UTF-8 is not copied.
  [[nodiscard]] std::string_view feed(std::string_view bytes, bool is_last = false);

 private:
  enum class Encoding { utf8, utf16_little, utf16_big };

  /// Nothing while more bytes are needed to tell.
  static std::optional<Encoding> detect(std::string_view start, bool is_whole);
  void decode_waiting();

  std::optional<Encoding> encoding_;
  std::string waiting_;  ///< Bytes that cannot be decoded yet.
  std::string decoded_;
  bool at_start_ = true;
};

/// A whole file's bytes as UTF-8 with "\n" line ends.
[[nodiscard]] std::string decode_text(std::string_view bytes);

}  // namespace trainmark
