#include "base/decoder.h"

#include <utf8cpp/utf8.h>

#include <iterator>
#include <utility>

namespace trainmark {

std::optional<Decoder::Encoding> Decoder::detect(std::string_view start, bool is_whole) {
  constexpr size_t kBytesToDetect = 256;
  if (start.size() < 3 && !is_whole) return std::nullopt;
  if (start.starts_with("\xFF\xFE")) return Encoding::utf16_little;
  if (start.starts_with("\xFE\xFF")) return Encoding::utf16_big;
  // Without a mark, UTF-16 shows by the zero byte of its first character and of one more.
  if (start.size() < 2 || (start[0] == '\0') == (start[1] == '\0')) return Encoding::utf8;
  const size_t zero = start[0] == '\0' ? 0 : 1;
  for (size_t at = 2; at + 1 < std::min(start.size(), kBytesToDetect); at += 2) {
    if (start[at + zero] == '\0' && start[at + 1 - zero] != '\0') {
      return zero == 0 ? Encoding::utf16_big : Encoding::utf16_little;
    }
  }
  return is_whole || start.size() >= kBytesToDetect ? std::optional(Encoding::utf8) : std::nullopt;
}

void Decoder::decode_waiting() {
  const size_t high = encoding_ == Encoding::utf16_big ? 0 : 1;
  std::u16string units;
  for (size_t at = 0; at + 1 < waiting_.size(); at += 2) {
    units += static_cast<char16_t>(static_cast<uint8_t>(waiting_[at + high]) * 256 +
                                   static_cast<uint8_t>(waiting_[at + 1 - high]));
  }
  const auto opens_pair = [](char16_t unit) { return unit >> 10U == 0x36; };
  const auto closes_pair = [](char16_t unit) { return unit >> 10U == 0x37; };
  if (!units.empty() && opens_pair(units.back())) units.pop_back();
  waiting_.erase(0, 2 * units.size());
  // The library would throw at half a pair, and a damaged log is still worth reading.
  for (size_t at = 0; at < units.size(); ++at) {
    if (opens_pair(units[at]) && closes_pair(units[at + 1])) {
      ++at;
    } else if (opens_pair(units[at]) || closes_pair(units[at])) {
      units[at] = u'\uFFFD';
    }
  }
  decoded_.clear();
  utf8::utf16to8(units.begin(), units.end(), std::back_inserter(decoded_));
}

std::string_view Decoder::feed(std::string_view bytes, bool is_last) {
  if (!encoding_ && waiting_.empty()) encoding_ = detect(bytes, is_last);
  if (encoding_ != Encoding::utf8) {
    waiting_.append(bytes);
    if (!encoding_) encoding_ = detect(waiting_, is_last);
    if (!encoding_) return {};
    if (encoding_ == Encoding::utf8) {
      decoded_ = std::exchange(waiting_, {});
    } else {
      decode_waiting();
    }
    bytes = decoded_;
  }
  if (std::exchange(at_start_, false) && bytes.starts_with("\uFEFF")) bytes.remove_prefix(3);
  return bytes;
}

std::string decode_text(std::string_view bytes) {
  Decoder decoder;
  const std::string_view decoded = decoder.feed(bytes, true);
  std::string text;
  text.reserve(decoded.size());
  for (size_t at = 0; at < decoded.size(); ++at) {
    if (decoded[at] != '\r') {
      text += decoded[at];
    } else if (at + 1 == decoded.size() || decoded[at + 1] != '\n') {
      text += '\n';
    }
  }
  return text;
}

}  // namespace trainmark
