#include "emulator/machine.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace trainmark::emulator {
namespace {

struct Shared {
  std::mutex mutex;
  Machine machine;
  bool forked_after_start = false;
};

/// Never destroyed: libraries free their memory while the process exits.
Shared& shared() {
  static Shared* const one = [] {
    pthread_atfork([] { shared().mutex.lock(); }, [] { shared().mutex.unlock(); },
                   [] {
                     shared().forked_after_start = shared().machine.has_started;
                     shared().mutex.unlock();
                   });
    return new Shared;
  }();
  return *one;
}

}  // namespace

int Machine::start() {
  if (shared().forked_after_start) return kNotInitialized;
  if (!has_started) {
    card = read_card();
    if (runtime_major() > card.driver / 1000) return kDriverTooOld;
    for (const int index : card.visible()) {
      const auto number = static_cast<int>(devices.size());
      devices.push_back({index, DeviceMemory(number, static_cast<uint64_t>(card.memory))});
    }
    has_started = true;
  }
  return devices.empty() ? kNoDevice : kSuccess;
}

int Machine::check(int device) {
  if (const int result = start()) return result;
  return device >= 0 && static_cast<size_t>(device) < devices.size() ? kSuccess : kInvalidDevice;
}

int Machine::use(int device) {
  if (const int result = check(device)) return result;
  EmulatedDevice& used = at(device);
  if (!used.has_context) used.has_context = used.memory.take(static_cast<uint64_t>(card.context));
  return used.has_context ? kSuccess : kOutOfMemory;
}

Locked::Locked() : lock_(shared().mutex), machine_(&shared().machine) {}

int& current_device() {
  thread_local int device = 0;
  return device;
}

int runtime_major() {
  return dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* /*data*/) {
        constexpr std::string_view kName = "/libcudart.so.";
        const char* found = std::strstr(library->dlpi_name, kName.data());
        return found != nullptr ? static_cast<int>(std::strtol(found + kName.size(), nullptr, 10))
                                : 0;
      },
      nullptr);
}

Handle fresh_handle() {
  static std::atomic<Address> last{Address{1} << 59};
  return pointer_to(last += 64);
}

void* own_function(const char* name) {
  static void* const library = [] {
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(&own_function), &self);
    return dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  }();
  return dlsym(library, name);
}

int compute() {
  Locked()->values.note_kernel();
  return kSuccess;
}

int make_handle(Handle* made) {
  *made = fresh_handle();
  return kSuccess;
}

int refuse(const std::string& symbol) {
  const Locked machine;
  if (machine->unsupported.empty()) {
    machine->unsupported = symbol;
    std::fprintf(stderr, "trainmark: the emulated GPU does not support %s\n", symbol.c_str());
  }
  if (symbol.starts_with("cublas")) return kCublasNotSupported;
  if (symbol.starts_with("cudnn")) return kCudnnNotSupported;
  return symbol.starts_with("nccl") ? kNcclInvalidUsage : kNotSupported;
}

// What the process can ask about itself; the worker does, in machine/emulator.py.

extern "C" const char* trainmark_emulator_unsupported() { return Locked()->unsupported.c_str(); }
extern "C" uint64_t trainmark_emulator_invented_reads() { return Locked()->values.invented(); }
extern "C" uint64_t trainmark_emulator_convolutions() { return Locked()->convolutions; }
extern "C" uint64_t trainmark_emulator_has_started() { return Locked()->has_started ? 1 : 0; }

}  // namespace trainmark::emulator
