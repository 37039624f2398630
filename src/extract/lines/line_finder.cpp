// A literal of 3 + s bytes holds s overlapping grams of four bytes, so wherever it stands, one of
// them starts at a multiple of s. Only those places of the text are looked up in a table.
#include "extract/lines/line_finder.h"

#include <algorithm>
#include <cstring>
#include <tuple>

namespace trainmark {
namespace {

constexpr size_t kGram = 4;
constexpr unsigned kHashBits = 15;
constexpr size_t kChains = 256;

using Hit = LineFinder::Hit;

/// Equal for both cases of a letter, and for some other pairs: the pattern has the last word.
char fold(char c) { return static_cast<char>(c | 0x20); }

uint32_t gram_at(const char* text) {
  uint32_t bytes = 0;
  std::memcpy(&bytes, text, kGram);
  return bytes | 0x20202020U;
}

/// The eight bytes at a place, folded; past the end they are zero.
uint64_t word_at(std::string_view text, size_t at) {
  uint64_t bytes = 0;
  if (at + sizeof bytes <= text.size()) [[likely]] {
    std::memcpy(&bytes, text.data() + at, sizeof bytes);
  } else if (at < text.size()) {
    std::memcpy(&bytes, text.data() + at, text.size() - at);
  }
  return bytes | 0x2020202020202020U;
}

uint32_t hash_of(uint32_t gram) { return (gram * 0x9E3779B1U) >> (32 - kHashBits); }

bool stands_at(std::string_view lines, size_t at, std::string_view folded) {
  if (at > lines.size() || lines.size() - at < folded.size()) return false;
  const char* text = lines.data() + at;
  for (size_t i = 0; i < folded.size(); ++i) {
    if (fold(text[i]) != folded[i]) return false;
  }
  return true;
}

/// Higher for text whose grams training logs are less likely to hold.
size_t rarity(std::string_view folded) {
  constexpr std::string_view kCommonFirst = " etsroianlmpcd:.ugh";
  constexpr std::string_view kCommonWords =
      " memory allocated loss: step training tokens samples/sec batch rank time iteration epoch "
      "learning rate info warning checkpoint loading finished size grad norm local global ";
  size_t sum = 0;
  for (const char c : folded) sum += std::min(kCommonFirst.find(c), kCommonFirst.size());
  for (size_t at = 0; at + kGram <= folded.size(); ++at) {
    sum += kCommonWords.find(folded.substr(at, kGram)) == std::string_view::npos ? 1000 : 0;
  }
  return sum;
}

/// Notes the line that holds place `at`, keeping the watchers of one line sorted and distinct.
void note(std::string_view lines, size_t at, uint32_t watcher, std::vector<Hit>& hits) {
  if (!hits.empty() && at >= hits.back().start && at <= hits.back().start + hits.back().size) {
    const Hit hit{hits.back().start, hits.back().size, watcher};
    size_t place = hits.size();
    for (; place > 0 && hits[place - 1].start == hit.start; --place) {
      Hit& earlier = hits[place - 1];
      if (earlier.watcher < watcher) break;
      if (earlier.watcher > watcher) continue;
      ++earlier.most;
      return;
    }
    hits.push_back(hit);
    for (size_t i = hits.size() - 1; i > place; --i) std::swap(hits[i], hits[i - 1]);
    return;
  }
  const void* before = memrchr(lines.data(), '\n', at);
  const size_t start = before == nullptr ? 0 : static_cast<const char*>(before) - lines.data() + 1;
  const size_t end = std::min(lines.find('\n', at), lines.size());
  hits.push_back({static_cast<uint32_t>(start), static_cast<uint32_t>(end - start), watcher});
}

}  // namespace

LineFinder::LineFinder(const std::vector<std::vector<std::string>>& literals)
    : table_(size_t{1} << kHashBits), chains_(kChains) {
  std::vector<Literal> indexed;
  for (uint32_t watcher = 0; watcher < literals.size(); ++watcher) {
    if (literals[watcher].empty()) every_line_.push_back(watcher);
    for (std::string text : literals[watcher]) {
      std::transform(text.begin(), text.end(), text.begin(), fold);
      if (text.size() >= kGram) stride_ = std::min(stride_, text.size() - kGram + 1);
      (text.size() >= kGram ? indexed : short_).push_back({std::move(text), watcher});
    }
  }
  for (const Literal& literal : indexed) index(literal);
}

void LineFinder::index(const Literal& literal) {
  const std::string_view text = literal.text;
  const size_t width = kGram + stride_ - 1;
  size_t rarest = 0;
  for (size_t at = 0, best = 0; at + width <= text.size(); ++at) {
    const size_t score = rarity(text.substr(at, width));
    if (score > best) std::tie(best, rarest) = std::pair(score, at);
  }
  Gram gram{.watcher = literal.watcher};
  const size_t filled = std::min(text.size(), sizeof gram.mask);
  std::memset(&gram.mask, 0xFF, filled);
  gram.tail_offset = text.size() - filled;
  gram.head = word_at(text, 0) & gram.mask;
  gram.tail = word_at(text, gram.tail_offset) & gram.mask;
  for (gram.offset = rarest; gram.offset < rarest + stride_; ++gram.offset) {
    // Chains are shared only once all are in use.
    uint8_t& chain = table_[hash_of(gram_at(text.data() + gram.offset))];
    if (chain == 0) chain = static_cast<uint8_t>(1 + chains_used_++ % (kChains - 1));
    chains_[chain].push_back(gram);
  }
}

inline void LineFinder::confirm(std::string_view lines, size_t at, std::vector<Hit>& hits) const {
  for (const Gram& gram : chains_[table_[hash_of(gram_at(lines.data() + at))]]) {
    if (gram.offset > at) continue;
    const size_t start = at - gram.offset;
    const uint64_t wrong = (word_at(lines, start) ^ gram.head) |
                           (word_at(lines, start + gram.tail_offset) ^ gram.tail);
    if ((wrong & gram.mask) == 0) note(lines, at, gram.watcher, hits);
  }
}

template <size_t Stride>
void LineFinder::probe_all(std::string_view lines, std::vector<Hit>& hits) const {
  constexpr size_t kProbes = 8;
  const uint8_t* table = table_.data();
  const char* text = lines.data();
  size_t at = 0;
  for (; at + kProbes * Stride + kGram <= lines.size(); at += kProbes * Stride) {
    // One branch for several probes, since nearly all find nothing.
    uint8_t any = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < kProbes; ++i) any |= table[hash_of(gram_at(text + at + i * Stride))];
    if (any == 0) [[likely]] {
      continue;
    }
    unsigned found = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < kProbes; ++i) {
      found |= static_cast<unsigned>(table[hash_of(gram_at(text + at + i * Stride))] != 0) << i;
    }
    for (; found != 0; found &= found - 1) confirm(lines, at + __builtin_ctz(found) * Stride, hits);
  }
  for (; at + kGram <= lines.size(); at += Stride) confirm(lines, at, hits);
}

void LineFinder::find(std::string_view lines, std::vector<Hit>& hits) const {
  hits.clear();
  switch (stride_) {
    case 1:
      probe_all<1>(lines, hits);
      break;
    case 2:
      probe_all<2>(lines, hits);
      break;
    case 3:
      probe_all<3>(lines, hits);
      break;
    default:
      probe_all<4>(lines, hits);
  }
  if (!short_.empty() || !every_line_.empty()) find_without_table(lines, hits);
}

void LineFinder::find_without_table(std::string_view lines, std::vector<Hit>& hits) const {
  const auto key = [](const Hit& hit) { return std::tie(hit.start, hit.watcher); };
  const auto merge = [&](const std::vector<Hit>& more) {
    const auto middle = hits.insert(hits.end(), more.begin(), more.end());
    std::inplace_merge(hits.begin(), middle, hits.end(),
                       [&](const Hit& a, const Hit& b) { return key(a) < key(b); });
    const auto same = [&](const Hit& a, const Hit& b) { return key(a) == key(b); };
    hits.erase(std::unique(hits.begin(), hits.end(), same), hits.end());
    for (Hit& hit : hits) hit.most = UINT32_MAX;
  };
  for (const Literal& literal : short_) {
    // memchr looks for one byte that is no space, once in each case.
    const size_t anchor = std::min(literal.text.find_first_not_of(' '), literal.text.size() - 1);
    for (const char byte : {literal.text[anchor], static_cast<char>(literal.text[anchor] ^ 0x20)}) {
      std::vector<Hit> more;
      for (size_t at = anchor; (at = lines.find(byte, at)) != std::string_view::npos; ++at) {
        if (!stands_at(lines, at - anchor, literal.text)) continue;
        note(lines, at - anchor, literal.watcher, more);
        at = std::max<size_t>(at, more.back().start + more.back().size);
      }
      merge(more);
    }
  }
  if (every_line_.empty()) return;
  std::vector<Hit> more;
  for (size_t at = 0; at < lines.size(); at += more.back().size + 1) {
    for (const uint32_t watcher : every_line_) note(lines, at, watcher, more);
  }
  merge(more);
}

}  // namespace trainmark
