#include "emulator/known_values.h"

#include <algorithm>
#include <cstring>

#include "emulator/device_memory.h"

namespace trainmark::emulator {
namespace {

constexpr size_t kMostKeptBytes = 256 << 10;
constexpr size_t kScalarBytes = 8;

unsigned char* on_host(Address address) {
  return reinterpret_cast<unsigned char*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

void KnownValues::note_kernel(bool is_all) {
  ++kernels_;
  last_was_all_ = is_all;
}

void KnownValues::copy(Address to, Address from, size_t bytes) {
  if (bytes == 0) return;
  if (!device_at(to)) {
    if (device_at(from)) return read(on_host(to), from, bytes);
    std::memmove(on_host(to), on_host(from), bytes);
  } else if (bytes > kMostKeptBytes) {
    forget(to, bytes);
  } else if (device_at(from)) {
    store(to, bytes, look_up(from, bytes));
  } else {
    store(to, bytes, {{on_host(from), on_host(from) + bytes}, kernels_});
  }
}

void KnownValues::fill(Address to, unsigned char value, size_t bytes) {
  if (bytes > kMostKeptBytes) return forget(to, bytes);
  store(to, bytes, {std::vector<unsigned char>(bytes, value), kernels_});
}

void KnownValues::forget(Address start, size_t bytes) {
  if (bytes == 0) return;
  const Address end = start + bytes;
  auto piece = pieces_.lower_bound(start);
  if (piece != pieces_.begin()) --piece;
  while (piece != pieces_.end() && piece->first < end) {
    const Address first = piece->first;
    std::vector<unsigned char>& kept = piece->second.bytes;
    if (first + kept.size() > end) {
      const auto rest = kept.begin() + static_cast<ptrdiff_t>(end - first);
      pieces_[end] = {{rest, kept.end()}, piece->second.kernels_before};
    }
    if (first >= start) {
      piece = pieces_.erase(piece);
    } else {
      kept.resize(std::min<size_t>(kept.size(), start - first));
      ++piece;
    }
  }
}

KnownValues::Piece KnownValues::look_up(Address from, size_t bytes) const {
  Piece found{{}, kernels_};
  while (found.bytes.size() < bytes) {
    const Address at = from + found.bytes.size();
    const auto after = pieces_.upper_bound(at);
    if (after == pieces_.begin()) return {};
    const auto& [first, piece] = *std::prev(after);
    if (at - first >= piece.bytes.size()) return {};
    const unsigned char* start = piece.bytes.data() + (at - first);
    const size_t count = std::min<size_t>(first + piece.bytes.size(), from + bytes) - at;
    found.bytes.insert(found.bytes.end(), start, start + count);
    found.kernels_before = std::min(found.kernels_before, piece.kernels_before);
  }
  return found;
}

void KnownValues::store(Address to, size_t bytes, Piece piece) {
  forget(to, bytes);
  if (!piece.bytes.empty()) pieces_[to] = std::move(piece);
}

void KnownValues::read(unsigned char* to, Address from, size_t bytes) {
  if (bytes > kMostKeptBytes) return note_invention();
  const Piece piece = look_up(from, bytes);
  const bool is_certain = !piece.bytes.empty() && piece.kernels_before == kernels_;
  if (!is_certain) note_invention();
  if (is_certain || (bytes > kScalarBytes && !piece.bytes.empty())) {
    std::memcpy(to, piece.bytes.data(), bytes);
  } else {
    std::memset(to, bytes == 1 && last_was_all_ ? 1 : 0, bytes);
  }
}

}  // namespace trainmark::emulator
