#pragma once

#include <array>

namespace trainmark {

enum class Stream { out, err };

/// One of something for each stream. Going through it gives standard output first.
template <typename T>
struct PerStream : std::array<T, 2> {
  T& operator[](Stream stream) { return stream == Stream::out ? this->front() : this->back(); }
  const T& operator[](Stream stream) const {
    return stream == Stream::out ? this->front() : this->back();
  }
};

}  // namespace trainmark
