#include "emulator/device_memory.h"

namespace trainmark::emulator {
namespace {

constexpr Address kFirstAddress = Address{1} << 60;
constexpr uint64_t kAddressesOfDevice = uint64_t{1} << 48;

}  // namespace

std::optional<int> device_at(Address address) {
  if (address < kFirstAddress || address >= 2 * kFirstAddress) return std::nullopt;
  return static_cast<int>((address - kFirstAddress) / kAddressesOfDevice);
}

DeviceMemory::DeviceMemory(int device, uint64_t capacity)
    : capacity_(capacity),
      lowest_(kFirstAddress + static_cast<uint64_t>(device) * kAddressesOfDevice) {}

bool DeviceMemory::take(uint64_t bytes) {
  if (bytes > capacity_ - used_) return false;
  used_ += bytes;
  return true;
}

Address DeviceMemory::reserve(uint64_t bytes) {
  Address end = lowest_ + kAddressesOfDevice;
  // NOLINTNEXTLINE(modernize-loop-convert): clang 14 cannot compile the view that it asks for.
  for (auto range = ranges_.rbegin(); range != ranges_.rend(); ++range) {
    if (end - (range->first + range->second) >= bytes) break;
    end = range->first;
  }
  if (end - lowest_ < bytes) return 0;
  ranges_.emplace(end - bytes, bytes);
  return end - bytes;
}

uint64_t DeviceMemory::release(Address start) {
  const auto range = ranges_.extract(start);
  return range ? range.mapped() : 0;
}

}  // namespace trainmark::emulator
