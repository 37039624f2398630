#pragma once

#include <map>
#include <optional>

#include "emulator/abi.h"

namespace trainmark::emulator {

/// The driver gives out memory in pages of this size.
constexpr uint64_t kPageBytes = uint64_t{2} << 20;

[[nodiscard]] constexpr uint64_t whole_pages(uint64_t bytes) {
  return (bytes + kPageBytes - 1) / kPageBytes * kPageBytes;
}

/// The device whose addresses these are; nothing for the host's.
[[nodiscard]] std::optional<int> device_at(Address address);

/// One device's capacity and addresses. Nothing lies behind the addresses: they are above any that
/// Linux gives a process, so they cost the host nothing and are never taken for its own.
class DeviceMemory {
 public:
  DeviceMemory(int device, uint64_t capacity);

  /// Counts bytes as used. False, and nothing is counted, if there are not so many left.
  [[nodiscard]] bool take(uint64_t bytes);
  void give_back(uint64_t bytes) { used_ -= bytes; }
  [[nodiscard]] uint64_t used() const { return used_; }

  /// The highest free addresses, as `mmap` chooses them for the real driver. PyTorch's allocator
  /// decides between equal blocks by their address, so the order matters. 0 if there are none.
  [[nodiscard]] Address reserve(uint64_t bytes);

  /// Frees the addresses that `reserve` gave, and returns their number; 0 for any other address.
  uint64_t release(Address start);

 private:
  uint64_t capacity_;
  uint64_t used_ = 0;
  Address lowest_;
  std::map<Address, uint64_t> ranges_;
};

}  // namespace trainmark::emulator
