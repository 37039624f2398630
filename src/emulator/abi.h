#pragma once

// The few types and constants of NVIDIA's libraries that the emulator needs, so that building it
// takes no toolkit. tests/emulator holds each of them, and each function, against NVIDIA's headers.

#include <cstddef>
#include <cstdint>

/// Marks a function that stands in for NVIDIA's. It may leave out the last parameters, if unused.
#ifndef TRAINMARK_STANDS_IN
#define TRAINMARK_STANDS_IN extern "C"
#endif

namespace trainmark::emulator {

using Address = uint64_t;
using Handle = void*;

// The runtime and the driver number these results alike.
constexpr int kSuccess = 0;
constexpr int kInvalidValue = 1;
constexpr int kOutOfMemory = 2;
constexpr int kNotInitialized = 3;
constexpr int kInvalidConfiguration = 9;
constexpr int kDriverTooOld = 35;
constexpr int kNoDevice = 100;
constexpr int kInvalidDevice = 101;
constexpr int kNotSupported = 801;

constexpr int kCublasNotSupported = 15;
constexpr int kCudnnNotSupported = 3000;
constexpr int kNcclInvalidUsage = 5;
constexpr int kNvmlInvalidArgument = 2;
constexpr int kNvmlNotSupported = 3;
constexpr int kNvmlInsufficientSize = 7;

/// The runtime and the driver number these alike too.
enum class Attribute {
  threads_per_block = 1,
  block_x = 2,
  block_y = 3,
  block_z = 4,
  grid_x = 5,
  grid_y = 6,
  grid_z = 7,
  shared_per_block = 8,
  constant_memory = 9,
  warp_size = 10,
  registers_per_block = 12,
  clock_khz = 13,
  processors = 16,
  maps_host_memory = 19,
  pci_bus = 33,
  memory_clock_khz = 36,
  memory_bus_bits = 37,
  l2_bytes = 38,
  threads_per_processor = 39,
  unified_addressing = 41,
  major = 75,
  minor = 76,
  shared_per_processor = 81,
  registers_per_processor = 82,
  cooperative_launch = 95,
  shared_per_block_opt_in = 97,
  virtual_memory = 102,
  blocks_per_processor = 106,
  reserved_shared_per_block = 111,
  cluster_launch = 120,
};

/// A field of `cudaDeviceProp`, which CUDA 13 laid out anew. All are little-endian, so a `size_t`
/// is written as an `int`.
struct PropertyField {
  Attribute attribute;
  size_t offset_in_12;
  size_t offset_in_13;
};

constexpr PropertyField kPropertyFields[] = {
    {Attribute::shared_per_block, 296, 296},
    {Attribute::registers_per_block, 304, 304},
    {Attribute::warp_size, 308, 308},
    {Attribute::threads_per_block, 320, 320},
    {Attribute::block_x, 324, 324},
    {Attribute::block_y, 328, 328},
    {Attribute::block_z, 332, 332},
    {Attribute::grid_x, 336, 336},
    {Attribute::grid_y, 340, 340},
    {Attribute::grid_z, 344, 344},
    {Attribute::constant_memory, 352, 352},
    {Attribute::major, 360, 360},
    {Attribute::minor, 364, 364},
    {Attribute::processors, 388, 384},
    {Attribute::maps_host_memory, 400, 392},
    {Attribute::pci_bus, 584, 568},
    {Attribute::unified_addressing, 604, 588},
    {Attribute::memory_bus_bits, 612, 592},
    {Attribute::l2_bytes, 616, 596},
    {Attribute::threads_per_processor, 624, 604},
    {Attribute::shared_per_processor, 640, 624},
    {Attribute::registers_per_processor, 648, 632},
    {Attribute::cooperative_launch, 688, 668},
    {Attribute::shared_per_block_opt_in, 696, 672},
    {Attribute::blocks_per_processor, 712, 688},
    {Attribute::reserved_shared_per_block, 720, 696},
    {Attribute::cluster_launch, 772, 748},
};
constexpr size_t kPropertiesBytesIn12 = 1032;
constexpr size_t kPropertiesBytesIn13 = 1008;

// Each structure is the start of NVIDIA's, as far as all versions agree and the emulator reads it.

struct PropertiesStart {
  char name[256];
  unsigned char uuid[16];
  char luid[8];
  unsigned luid_mask;
  size_t memory;
};

struct Dim3 {
  unsigned x, y, z;
};

struct FunctionAttributes {
  size_t shared_bytes, constant_bytes, local_bytes;
  int most_threads, registers, ptx_version, binary_version, cache_mode, most_dynamic_shared;
};
constexpr int kFunctionMostThreads = 0;
constexpr int kFunctionRegisters = 4;

struct PointerAttributes {
  int type;
  int device;
  const void* on_device;
  const void* on_host;
};
constexpr int kHostMemory = 1;
constexpr int kDeviceMemory = 2;
constexpr int kPointerMemoryType = 2;
constexpr int kPointerOnDevice = 3;
constexpr int kPointerDevice = 9;

struct AllocationProperties {
  int type;
  int handle_types;
  int location_type;
  int device;
};

constexpr size_t kCublasHeuristicBytes = 96;

constexpr int kCudnnConvolution = 1;
constexpr int kCudnnHeuristicResults = 202;
constexpr int kCudnnConfiguredEngine = 300;
constexpr int kCudnnEngineCount = 802;
constexpr int kCudnnInt64 = 3;
constexpr int kCudnnInt32 = 23;

struct NcclId {
  char bytes[128];
};
constexpr int kNcclMin = 3;
/// By `ncclDataType_t`.
constexpr size_t kNcclTypeBytes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};

struct NvmlMemory {
  uint64_t total, free, used;
};

}  // namespace trainmark::emulator
