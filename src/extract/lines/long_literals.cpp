#include "extract/lines/long_literals.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "base/text.h"

namespace trainmark {
namespace {

constexpr size_t kPiece = 4;
constexpr size_t kPiecesAtOnce = 64;
constexpr size_t kHashes = size_t{1} << 16U;
/// Few enough to stay in the fastest cache.
constexpr size_t kChains = 2048;
constexpr size_t kSample = size_t{64} << 10U;

uint32_t word_at(const char* text) {
  uint32_t bytes = 0;
  std::memcpy(&bytes, text, kPiece);
  return bytes;
}

/// Setting this bit makes a letter small. It makes some marks alike too, which `compare` finds out.
uint32_t piece_at(const char* text) { return word_at(text) | 0x20202020U; }

uint64_t head_at(const char* text) {
  return uint64_t{piece_at(text)} << 32U | piece_at(text + LongLiterals::kShortest - kPiece);
}

uint32_t hash_of(uint32_t piece) { return piece * 0x9E3779B1U >> 16U; }

/// A bit for each of the next pieces. Most of a scan is spent here, so it has no branch, and the
/// compiler makes the hashes side by side.
#if defined(__x86_64__) && !defined(__clang__)
[[gnu::target_clones("avx2", "default")]]
#endif
uint64_t
wanted_among(const char* text, const uint8_t* is_wanted) {
  std::array<uint32_t, kPiecesAtOnce> hashes;
  for (size_t at = 0; at < kPiecesAtOnce; ++at) hashes[at] = hash_of(piece_at(text + kPiece * at));
  uint64_t low = 0;
  uint64_t high = 0;
#pragma GCC unroll 32
  for (size_t at = kPiecesAtOnce / 2; at > 0; --at) {
    low = 2 * low + is_wanted[hashes[at - 1]];
    high = 2 * high + is_wanted[hashes[at - 1 + kPiecesAtOnce / 2]];
  }
  return high << (kPiecesAtOnce / 2) | low;
}

bool is_same_in_lower_case(const char* text, std::string_view lower) {
  uint32_t differ = word_at(text + lower.size() - kPiece) ^ word_at(&lower[lower.size() - kPiece]);
  for (size_t at = 0; at + kPiece < lower.size(); at += kPiece) {
    differ |= word_at(text + at) ^ word_at(&lower[at]);
  }
  return differ == 0 || std::equal(lower.begin(), lower.end(), text, [](char small, char c) {
           return small == (c >= 'A' && c <= 'Z' ? c | ' ' : c);
         });
}

}  // namespace

bool LongLiterals::add(std::string_view text, uint32_t number) {
  if (text.size() < kShortest || (literals_.size() + 1) * kPiece > UINT16_MAX) return false;
  literals_.push_back({lowercase(text), number});
  return true;
}

void LongLiterals::choose_pieces(std::string_view sample) {
  std::vector<uint16_t> counts(kHashes);
  for (size_t at = 0; at + kPiece <= sample.size(); ++at) ++counts[hash_of(piece_at(&sample[at]))];
  pieces_.resize(1);
  firsts_.assign(kChains, 0);
  is_wanted_.assign(kHashes, 0);
  for (uint32_t literal = 0; literal < literals_.size(); ++literal) {
    const std::string& text = literals_[literal].text;
    std::pair<size_t, uint32_t> rarest{SIZE_MAX, 0};
    for (uint32_t start = 0; start + kShortest <= text.size(); ++start) {
      size_t count = 0;
      for (size_t at = start; at < start + kPiece; ++at)
        count += counts[hash_of(piece_at(&text[at]))];
      rarest = std::min(rarest, {count, start});
    }
    for (uint32_t at = rarest.second; at < rarest.second + kPiece; ++at) {
      const uint32_t hash = hash_of(piece_at(&text[at]));
      is_wanted_[hash] = 1;
      pieces_.push_back({head_at(text.data()), at, literal, firsts_[hash % kChains]});
      firsts_[hash % kChains] = pieces_.size() - 1;
    }
  }
}

void LongLiterals::compare(std::string_view text, size_t at, std::vector<Occurrence>& found) const {
  for (uint32_t next = firsts_[hash_of(piece_at(&text[at])) % kChains]; next != 0;
       next = pieces_[next].next) {
    const Piece& piece = pieces_[next];
    const size_t start = at - piece.offset;
    if (piece.offset > at || start + kShortest > text.size() || head_at(&text[start]) != piece.head)
      continue;
    const Literal& literal = literals_[piece.literal];
    if (start + literal.text.size() > text.size()) continue;
    if (!is_same_in_lower_case(&text[start], literal.text)) continue;
    found.push_back({static_cast<uint32_t>(start), literal.number});
  }
}

[[gnu::flatten]] void LongLiterals::find(std::string_view text, std::vector<Occurrence>& found) {
  if (literals_.empty()) return;
  // A log's start is not like its bulk, so the choice is made again as it grows.
  searched_ += text.size();
  if (searched_ >= next_choice_) {
    choose_pieces(text.substr(0, kSample - 1));
    next_choice_ = 8 * searched_ + kSample;
  }
  size_t start = 0;
  for (; start + kPiecesAtOnce * kPiece <= text.size(); start += kPiecesAtOnce * kPiece) {
    for (uint64_t bits = wanted_among(&text[start], is_wanted_.data()); bits != 0;
         bits &= bits - 1) {
      compare(text, start + kPiece * std::countr_zero(bits), found);
    }
  }
  for (; start + kPiece <= text.size(); start += kPiece) compare(text, start, found);
}

}  // namespace trainmark
