// libcudart, the runtime. A name that ends in _v2 or _v3 is CUDA 12's.

#include <sys/mman.h>

#include <climits>
#include <cstdio>
#include <cstring>
#include <utility>

#include "emulator/driver.h"
#include "emulator/machine.h"

namespace trainmark::emulator {
namespace {

/// What `kernel<<<grid, block, shared, stream>>>` hands to the kernel's launcher.
struct CallConfiguration {
  Dim3 grid, block;
  size_t shared;
  Handle stream;
};

thread_local CallConfiguration pushed_call;
thread_local int last_error = kSuccess;

int remember(int result) {
  if (result != kSuccess) last_error = result;
  return result;
}

/// A grid that is too large is an error on a real GPU too, and large batches run into it.
int launch(const void* kernel, Dim3 grid) {
  const bool is_empty = grid.x == 0 || grid.y == 0 || grid.z == 0;
  if (is_empty || grid.x > INT_MAX || grid.y > 65535 || grid.z > 65535) {
    return remember(kInvalidConfiguration);
  }
  const Locked machine;
  machine->values.note_kernel(machine->and_reductions.contains(kernel));
  return kSuccess;
}

int describe(void* properties, int device, size_t bytes, size_t PropertyField::*offset) {
  const Locked machine;
  if (const int result = machine->check(device)) return remember(result);
  const int index = machine->at(device).index;
  PropertiesStart start{.memory = static_cast<size_t>(machine->card.memory)};
  machine->card.name.copy(start.name, sizeof start.name - 1);
  std::memcpy(start.uuid, uuid_bytes(index).data(), sizeof start.uuid);
  std::memset(properties, 0, bytes);
  std::memcpy(properties, &start, sizeof start);
  for (const PropertyField& field : kPropertyFields) {
    const int value = machine->card.attribute(field.attribute, index);
    std::memcpy(static_cast<char*>(properties) + field.*offset, &value, sizeof value);
  }
  return kSuccess;
}

}  // namespace

// Errors and versions.

TRAINMARK_STANDS_IN int cudaGetLastError() { return std::exchange(last_error, kSuccess); }

TRAINMARK_STANDS_IN int cudaPeekAtLastError() { return last_error; }

TRAINMARK_STANDS_IN const char* cudaGetErrorString(int result) {
  const char* text = nullptr;
  cuGetErrorString(result, &text);
  return text;
}

TRAINMARK_STANDS_IN const char* cudaGetErrorName(int result) {
  const char* name = nullptr;
  cuGetErrorName(result, &name);
  return name;
}

TRAINMARK_STANDS_IN int cudaDriverGetVersion(int* version) { return cuDriverGetVersion(version); }

TRAINMARK_STANDS_IN int cudaRuntimeGetVersion(int* version) {
  *version = 1000 * runtime_major();
  return kSuccess;
}

TRAINMARK_STANDS_IN int cudaGetDriverEntryPoint(const char* name, void** function, uint64_t flags,
                                                int* status) {
  return cuGetProcAddress_v2(name, function, 0, flags, status);
}

TRAINMARK_STANDS_IN int cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                                         unsigned /*version*/, uint64_t flags,
                                                         int* status) {
  return cudaGetDriverEntryPoint(name, function, flags, status);
}

// Devices.

TRAINMARK_STANDS_IN int cudaGetDeviceCount(int* count) { return remember(cuDeviceGetCount(count)); }

TRAINMARK_STANDS_IN int cudaGetDevice(int* device) {
  *device = current_device();
  return remember(Locked()->start());
}

TRAINMARK_STANDS_IN int cudaSetDevice(int device) {
  if (const int result = Locked()->use(device)) return remember(result);
  current_device() = device;
  return kSuccess;
}

TRAINMARK_STANDS_IN int cudaDeviceGetAttribute(int* value, Attribute which, int device) {
  return remember(cuDeviceGetAttribute(value, which, device));
}

TRAINMARK_STANDS_IN int cudaGetDeviceProperties(void* properties, int device) {
  return describe(properties, device, kPropertiesBytesIn13, &PropertyField::offset_in_13);
}

TRAINMARK_STANDS_IN int cudaGetDeviceProperties_v2(void* properties, int device) {
  return describe(properties, device, kPropertiesBytesIn12, &PropertyField::offset_in_12);
}

TRAINMARK_STANDS_IN int cudaDeviceGetPCIBusId(char* text, int room, int device) {
  int bus = 0;
  if (const int result = cudaDeviceGetAttribute(&bus, Attribute::pci_bus, device)) return result;
  std::snprintf(text, static_cast<size_t>(room), "0000:%02X:00.0", bus);
  return kSuccess;
}

TRAINMARK_STANDS_IN int cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  *can = device != peer ? 1 : 0;
  return kSuccess;
}

// Memory.

TRAINMARK_STANDS_IN int cudaMemGetInfo(size_t* free, size_t* total) {
  const Locked machine;
  if (const int result = machine->use(current_device())) return remember(result);
  *total = static_cast<size_t>(machine->card.memory);
  *free = *total - machine->at(current_device()).memory.used();
  return kSuccess;
}

TRAINMARK_STANDS_IN int cudaMalloc(void** pointer, size_t bytes) {
  const Locked machine;
  if (const int result = machine->use(current_device())) return remember(result);
  *pointer = nullptr;
  if (bytes == 0) return kSuccess;
  DeviceMemory& memory = machine->at(current_device()).memory;
  const bool is_absurd = bytes > static_cast<size_t>(machine->card.memory);
  if (is_absurd || !memory.take(whole_pages(bytes))) return remember(kOutOfMemory);
  *pointer = pointer_to(memory.reserve(whole_pages(bytes)));
  if (*pointer != nullptr) return kSuccess;
  memory.give_back(whole_pages(bytes));
  return remember(kOutOfMemory);
}

TRAINMARK_STANDS_IN int cudaFree(void* pointer) {
  const Locked machine;
  if (pointer == nullptr) return remember(machine->use(current_device()));
  const int device = device_at(address_of(pointer)).value_or(-1);
  if (const int result = machine->check(device)) return remember(result);
  const uint64_t bytes = machine->at(device).memory.release(address_of(pointer));
  machine->at(device).memory.give_back(bytes);
  machine->values.forget(address_of(pointer), bytes);
  return remember(bytes > 0 ? kSuccess : kInvalidValue);
}

TRAINMARK_STANDS_IN int cudaHostRegister(void* pointer, size_t bytes) {
  Locked()->pinned[address_of(pointer)] = bytes;
  return kSuccess;
}

TRAINMARK_STANDS_IN int cudaHostUnregister(void* pointer) {
  return remember(Locked()->pinned.erase(address_of(pointer)) > 0 ? kSuccess : kInvalidValue);
}

/// Its pages cost nothing until they are written.
TRAINMARK_STANDS_IN int cudaHostAlloc(void** pointer, size_t bytes) {
  *pointer = nullptr;
  if (bytes == 0) return kSuccess;
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return remember(kOutOfMemory);  // NOLINT(performance-no-int-to-ptr)
  *pointer = pages;
  return cudaHostRegister(pages, bytes);
}

TRAINMARK_STANDS_IN int cudaMallocHost(void** pointer, size_t bytes) {
  return cudaHostAlloc(pointer, bytes);
}

TRAINMARK_STANDS_IN int cudaFreeHost(void* pointer) {
  if (pointer == nullptr) return kSuccess;
  const auto pages = Locked()->pinned.extract(address_of(pointer));
  return remember(pages && munmap(pointer, pages.mapped()) == 0 ? kSuccess : kInvalidValue);
}

TRAINMARK_STANDS_IN int cudaPointerGetAttributes(PointerAttributes* found, const void* pointer) {
  const Address address = address_of(pointer);
  const Locked machine;
  const auto after = machine->pinned.upper_bound(address);
  *found = {};
  if (const std::optional<int> device = device_at(address)) {
    *found = {kDeviceMemory, *device, pointer, nullptr};
  } else if (after != machine->pinned.begin()) {
    const auto& [start, bytes] = *std::prev(after);
    if (address < start + bytes) *found = {kHostMemory, current_device(), pointer, pointer};
  }
  return kSuccess;
}

TRAINMARK_STANDS_IN int cudaMemcpy(void* to, const void* from, size_t bytes) {
  Locked()->values.copy(address_of(to), address_of(from), bytes);
  return kSuccess;
}

TRAINMARK_STANDS_IN int cudaMemcpyAsync(void* to, const void* from, size_t bytes) {
  return cudaMemcpy(to, from, bytes);
}

TRAINMARK_STANDS_IN int cudaMemcpyPeerAsync(void* to, int /*device*/, const void* from,
                                            int /*peer*/, size_t bytes) {
  return cudaMemcpy(to, from, bytes);
}

TRAINMARK_STANDS_IN int cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from,
                                          size_t from_pitch, size_t width, size_t rows) {
  const Locked machine;
  for (size_t row = 0; row < rows; ++row) {
    machine->values.copy(address_of(to) + row * to_pitch, address_of(from) + row * from_pitch,
                         width);
  }
  return kSuccess;
}

TRAINMARK_STANDS_IN int cudaMemset(void* to, int value, size_t bytes) {
  Locked()->values.fill(address_of(to), static_cast<unsigned char>(value), bytes);
  return kSuccess;
}

TRAINMARK_STANDS_IN int cudaMemsetAsync(void* to, int value, size_t bytes) {
  return cudaMemset(to, value, bytes);
}

// Kernels. The compiler's code calls those that begin with two underscores.

TRAINMARK_STANDS_IN Handle __cudaRegisterFatBinary() { return fresh_handle(); }

TRAINMARK_STANDS_IN void __cudaRegisterFunction(void** /*binary*/, const char* kernel,
                                                char* /*on_device*/, const char* mangled_name) {
  if (std::strstr(mangled_name, "15and_kernel_cuda") != nullptr) {
    Locked()->and_reductions.insert(kernel);
  }
}

TRAINMARK_STANDS_IN int __cudaPushCallConfiguration(Dim3 grid, Dim3 block, size_t shared,
                                                    Handle stream) {
  pushed_call = {grid, block, shared, stream};
  return kSuccess;
}

TRAINMARK_STANDS_IN int __cudaPopCallConfiguration(Dim3* grid, Dim3* block, size_t* shared,
                                                   void* stream) {
  *grid = pushed_call.grid;
  *block = pushed_call.block;
  *shared = pushed_call.shared;
  *static_cast<Handle*>(stream) = pushed_call.stream;
  return kSuccess;
}

TRAINMARK_STANDS_IN int __cudaGetKernel(const void** handle, const void* kernel) {
  *handle = kernel;
  return kSuccess;
}

TRAINMARK_STANDS_IN int __cudaLaunchKernel(const void* kernel, Dim3 grid) {
  return launch(kernel, grid);
}

TRAINMARK_STANDS_IN int cudaLaunchKernel(const void* kernel, Dim3 grid) {
  return launch(kernel, grid);
}

/// The configuration starts with the grid.
TRAINMARK_STANDS_IN int cudaLaunchKernelExC(const Dim3* configuration, const void* kernel) {
  return launch(kernel, *configuration);
}

TRAINMARK_STANDS_IN int cudaFuncGetAttributes(FunctionAttributes* found) {
  *found = {};
  cuFuncGetAttribute(&found->most_threads, kFunctionMostThreads);
  cuFuncGetAttribute(&found->registers, kFunctionRegisters);
  const Locked machine;
  if (const int result = machine->start()) return remember(result);
  found->binary_version = machine->card.kernels();
  found->ptx_version = found->binary_version;
  found->most_dynamic_shared = machine->card.attribute(Attribute::shared_per_block, 0);
  return kSuccess;
}

TRAINMARK_STANDS_IN int cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks,
                                                                      const void* kernel,
                                                                      int threads) {
  return cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads);
}

TRAINMARK_STANDS_IN int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks,
                                                                               const void* kernel,
                                                                               int threads) {
  return cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads);
}

// Streams and events. All work is done as soon as it is asked for.

TRAINMARK_STANDS_IN int cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  *greatest = -5;
  return kSuccess;
}

TRAINMARK_STANDS_IN int cudaStreamGetPriority(Handle /*stream*/, int* priority) {
  *priority = 0;
  return kSuccess;
}

TRAINMARK_STANDS_IN int cudaStreamIsCapturing(Handle stream, int* status) {
  return cuStreamIsCapturing(stream, status);
}

TRAINMARK_STANDS_IN int cudaStreamGetCaptureInfo(Handle stream, int* status) {
  return cuStreamIsCapturing(stream, status);
}

TRAINMARK_STANDS_IN int cudaStreamGetCaptureInfo_v2(Handle stream, int* status) {
  return cuStreamIsCapturing(stream, status);
}

TRAINMARK_STANDS_IN int cudaLaunchHostFunc(Handle /*stream*/, void (*function)(void*), void* data) {
  function(data);
  return kSuccess;
}

TRAINMARK_STANDS_IN int cudaStreamAddCallback(Handle stream, void (*function)(Handle, int, void*),
                                              void* data) {
  function(stream, kSuccess, data);
  return kSuccess;
}

/// Autotuners choose by this, so it counts as an invented value.
TRAINMARK_STANDS_IN int cudaEventElapsedTime(float* milliseconds) {
  Locked()->values.note_invention();
  *milliseconds = 1;
  return kSuccess;
}

TRAINMARK_STANDS_IN int cudaEventElapsedTime_v2(float* milliseconds) {
  return cudaEventElapsedTime(milliseconds);
}

}  // namespace trainmark::emulator
