#pragma once

#include <map>
#include <vector>

#include "emulator/abi.h"

namespace trainmark::emulator {

/// What the emulator can tell of the values on its devices.
///
/// It keeps small copies from the host, since libraries send sizes and indices to a device and read
/// them back. It cannot see what a kernel writes, so a value is certain only until the next kernel.
/// Any other read is invented, and counted:
///
/// - a scalar is 0, or true after the kernel of `all()`: nothing is masked, nothing overflowed;
/// - an array is what the host last wrote there, or else zeros;
/// - a large array is not written at all, so that it takes none of the host's memory.
class KnownValues {
 public:
  void note_kernel(bool is_all = false);

  /// Between any two of the host and the devices.
  void copy(Address to, Address from, size_t bytes);
  void fill(Address to, unsigned char value, size_t bytes);
  void forget(Address start, size_t bytes);

  /// For a figure that is made up elsewhere, such as the time between two events.
  void note_invention() { ++invented_; }
  [[nodiscard]] uint64_t invented() const { return invented_; }

 private:
  struct Piece {
    std::vector<unsigned char> bytes;
    uint64_t kernels_before = 0;
  };

  /// The bytes at `from`, as old as the oldest of them; none unless all are known.
  [[nodiscard]] Piece look_up(Address from, size_t bytes) const;
  void store(Address to, size_t bytes, Piece piece);
  void read(unsigned char* to, Address from, size_t bytes);

  std::map<Address, Piece> pieces_;  ///< They do not overlap.
  uint64_t kernels_ = 0;
  uint64_t invented_ = 0;
  bool last_was_all_ = false;
};

}  // namespace trainmark::emulator
