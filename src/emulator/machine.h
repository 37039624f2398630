#pragma once

#include <map>
#include <mutex>
#include <string>
#include <unordered_set>
#include <vector>

#include "emulator/card.h"
#include "emulator/device_memory.h"
#include "emulator/known_values.h"

namespace trainmark::emulator {

struct EmulatedDevice {
  int index;  ///< Among all cards, hidden ones too.
  DeviceMemory memory;
  bool has_context = false;
  bool communicates = false;
};

/// Memory that `cuMemCreate` made, which has no address of its own.
struct PhysicalMemory {
  int device;
  uint64_t bytes;
};

/// All that this process has done to its emulated GPUs. Other processes have GPUs of their own.
struct Machine {
  Card card;
  std::vector<EmulatedDevice> devices;  ///< The visible ones, once the driver has started.
  KnownValues values;
  std::map<Address, size_t> pinned;  ///< The host's page-locked memory.
  std::map<uint64_t, PhysicalMemory> physical;
  std::unordered_set<const void*> and_reductions;  ///< The kernels of `Tensor.all()`.
  std::string unsupported;                         ///< The first call that was refused.
  uint64_t convolutions = 0;
  bool has_started = false;

  /// Starts the driver unless it has been. As on real GPUs, that fails in a child that was forked
  /// after it, and where the runtime is of a newer CUDA than the driver.
  [[nodiscard]] int start();

  /// The same, and checks the number of a device.
  [[nodiscard]] int check(int device);

  /// The same, and gives the device its context, which takes memory.
  [[nodiscard]] int use(int device);

  [[nodiscard]] EmulatedDevice& at(int device) { return devices[static_cast<size_t>(device)]; }
};

/// The machine, for one thread at a time: `Locked()->card`.
class Locked {
 public:
  Locked();
  Machine* operator->() const { return machine_; }

 private:
  std::unique_lock<std::mutex> lock_;
  Machine* machine_;
};

/// The calling thread's device.
[[nodiscard]] int& current_device();

/// The major version of the CUDA runtime that the process has loaded; 0 if none.
[[nodiscard]] int runtime_major();

/// A stream, an event or a descriptor: unlike any other, and with nothing behind it.
[[nodiscard]] Handle fresh_handle();

/// One of the emulator's functions, by NVIDIA's name for it; null if it has none.
[[nodiscard]] void* own_function(const char* name);

/// Notes a call that would compute on a device.
int compute();

int make_handle(Handle* made);

/// Notes a call that cannot be emulated, and says so on standard error. Returns the error of the
/// library whose name it starts with.
int refuse(const std::string& symbol);

template <typename Pointee>
[[nodiscard]] Address address_of(Pointee* pointer) {
  return reinterpret_cast<Address>(pointer);
}

[[nodiscard]] inline void* pointer_to(Address address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace trainmark::emulator
