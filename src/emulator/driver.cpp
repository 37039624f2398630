// libcuda, the driver. PyTorch calls it for expandable segments, and Triton for everything.

#include "emulator/driver.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "emulator/machine.h"

namespace trainmark::emulator {
namespace {

/// A context is its device's number, plus one so that it is not null.
Handle context_of(int device) { return pointer_to(static_cast<Address>(device) + 1); }

struct ResultText {
  int result;
  const char* name;
  const char* text;
};

// Worded as the runtime words them, since programs look for these words.
constexpr ResultText kResultTexts[] = {
    {kSuccess, "cudaSuccess", "no error"},
    {kInvalidValue, "cudaErrorInvalidValue", "invalid argument"},
    {kOutOfMemory, "cudaErrorMemoryAllocation", "out of memory"},
    {kNotInitialized, "cudaErrorInitializationError", "initialization error"},
    {kInvalidConfiguration, "cudaErrorInvalidConfiguration", "invalid configuration argument"},
    {kDriverTooOld, "cudaErrorInsufficientDriver",
     "CUDA driver version is insufficient for CUDA runtime version"},
    {kNoDevice, "cudaErrorNoDevice", "no CUDA-capable device is detected"},
    {kInvalidDevice, "cudaErrorInvalidDevice", "invalid device ordinal"},
    {kNotSupported, "cudaErrorNotSupported", "operation not supported by the emulated GPU"}};

ResultText text_of(int result) {
  for (const ResultText& each : kResultTexts) {
    if (each.result == result) return each;
  }
  return {result, "cudaErrorUnknown", "unknown error"};
}

}  // namespace

TRAINMARK_STANDS_IN int cuInit() { return Locked()->start(); }

TRAINMARK_STANDS_IN int cuDriverGetVersion(int* version) {
  *version = static_cast<int>(read_card().driver);
  return kSuccess;
}

TRAINMARK_STANDS_IN int cuGetErrorString(int result, const char** text) {
  *text = text_of(result).text;
  return kSuccess;
}

TRAINMARK_STANDS_IN int cuGetErrorName(int result, const char** name) {
  *name = text_of(result).name;
  return kSuccess;
}

TRAINMARK_STANDS_IN int cuGetProcAddress_v2(const char* name, void** function, int /*version*/,
                                            uint64_t /*flags*/, int* status) {
  *function = own_function((std::string(name) + "_v2").c_str());
  if (*function == nullptr) *function = own_function(name);
  if (status != nullptr) *status = *function != nullptr ? 0 : 1;
  return kSuccess;
}

/// NVIDIA's own runtime and libraries start through this undocumented table. So a call that the
/// emulator does not know, and that reaches one of them, ends here.
TRAINMARK_STANDS_IN int cuGetExportTable() {
  Dl_info caller{.dli_fname = ""};
  dladdr(__builtin_return_address(0), &caller);
  const char* file = std::strrchr(caller.dli_fname, '/');
  return refuse(std::string("cuGetExportTable, called by ") + (file != nullptr ? file + 1 : "?"));
}

// Devices and contexts.

TRAINMARK_STANDS_IN int cuDeviceGetCount(int* count) {
  const Locked machine;
  const int result = machine->start();
  *count = result == kSuccess ? static_cast<int>(machine->devices.size()) : 0;
  return result;
}

TRAINMARK_STANDS_IN int cuDeviceGet(int* device, int number) {
  *device = number;
  return Locked()->check(number);
}

TRAINMARK_STANDS_IN int cuDeviceGetAttribute(int* value, Attribute which, int device) {
  const Locked machine;
  if (const int result = machine->check(device)) return result;
  *value = machine->card.attribute(which, machine->at(device).index);
  return kSuccess;
}

TRAINMARK_STANDS_IN int cuDevicePrimaryCtxRetain(Handle* context, int device) {
  *context = context_of(device);
  return Locked()->use(device);
}

TRAINMARK_STANDS_IN int cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* is_active) {
  const Locked machine;
  if (const int result = machine->check(device)) return result;
  *flags = 0;
  *is_active = machine->at(device).has_context ? 1 : 0;
  return kSuccess;
}

TRAINMARK_STANDS_IN int cuCtxGetCurrent(Handle* context) {
  const Locked machine;
  if (!machine->has_started) return kNotInitialized;
  if (const int result = machine->check(current_device())) return result;
  *context = machine->at(current_device()).has_context ? context_of(current_device()) : nullptr;
  return kSuccess;
}

TRAINMARK_STANDS_IN int cuCtxSetCurrent(Handle context) {
  if (context != nullptr) current_device() = static_cast<int>(address_of(context) - 1);
  return kSuccess;
}

TRAINMARK_STANDS_IN int cuCtxGetDevice(int* device) {
  *device = current_device();
  return kSuccess;
}

TRAINMARK_STANDS_IN int cuCtxGetLimit(size_t* limit) {
  *limit = 0;
  return kSuccess;
}

// Kernels that were compiled while the program ran.

TRAINMARK_STANDS_IN int cuFuncGetAttribute(int* value, int which) {
  *value = which == kFunctionMostThreads ? 1024 : which == kFunctionRegisters ? 32 : 0;
  return kSuccess;
}

TRAINMARK_STANDS_IN int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void*,
                                                                    int threads) {
  const int room = Locked()->card.attribute(Attribute::threads_per_processor, 0);
  *blocks = std::clamp(room / std::max(threads, 1), 1, 16);
  return kSuccess;
}

TRAINMARK_STANDS_IN int cuOccupancyMaxActiveClusters(int* clusters) {
  *clusters = 1;
  return kSuccess;
}

TRAINMARK_STANDS_IN int cuStreamIsCapturing(Handle /*stream*/, int* status) {
  *status = 0;
  return kSuccess;
}

TRAINMARK_STANDS_IN int cuPointerGetAttribute(void* value, int which, Address address) {
  const std::optional<int> device = device_at(address);
  if (!device) return kInvalidValue;
  if (which == kPointerOnDevice) {
    *static_cast<Address*>(value) = address;
  } else if (which == kPointerDevice || which == kPointerMemoryType) {
    *static_cast<int*>(value) = which == kPointerDevice ? *device : kDeviceMemory;
  } else {
    return refuse("cuPointerGetAttribute " + std::to_string(which));
  }
  return kSuccess;
}

TRAINMARK_STANDS_IN int cuPointerGetAttributes(unsigned count, const int* which, void** values,
                                               Address address) {
  for (unsigned i = 0; i < count; ++i) {
    if (const int result = cuPointerGetAttribute(values[i], which[i], address)) return result;
  }
  return kSuccess;
}

// Virtual memory, of which expandable segments are made.

TRAINMARK_STANDS_IN int cuMemGetAllocationGranularity(size_t* bytes) {
  *bytes = kPageBytes;
  return kSuccess;
}

TRAINMARK_STANDS_IN int cuMemAddressReserve(Address* start, size_t bytes) {
  const Locked machine;
  if (const int result = machine->use(current_device())) return result;
  *start = machine->at(current_device()).memory.reserve(whole_pages(bytes));
  return *start != 0 ? kSuccess : kOutOfMemory;
}

TRAINMARK_STANDS_IN int cuMemAddressFree(Address start) {
  const Locked machine;
  const int device = device_at(start).value_or(-1);
  if (machine->check(device) != kSuccess) return kInvalidValue;
  return machine->at(device).memory.release(start) > 0 ? kSuccess : kInvalidValue;
}

TRAINMARK_STANDS_IN int cuMemCreate(uint64_t* handle, size_t bytes,
                                    const AllocationProperties* where) {
  const Locked machine;
  if (const int result = machine->use(where->device)) return result;
  if (!machine->at(where->device).memory.take(bytes)) return kOutOfMemory;
  *handle = address_of(fresh_handle());
  machine->physical[*handle] = {where->device, bytes};
  return kSuccess;
}

TRAINMARK_STANDS_IN int cuMemRelease(uint64_t handle) {
  const Locked machine;
  const auto made = machine->physical.extract(handle);
  if (!made) return kInvalidValue;
  machine->at(made.mapped().device).memory.give_back(made.mapped().bytes);
  return kSuccess;
}

TRAINMARK_STANDS_IN int cuMemUnmap(Address start, size_t bytes) {
  Locked()->values.forget(start, bytes);
  return kSuccess;
}

}  // namespace trainmark::emulator
