// Compiles only if the emulator's declarations agree with NVIDIA's headers. test_abi.py compiles it
// for CUDA 12 and 13, and makes calls.inc from the table of symbols.

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#define __CUDA_RUNTIME_H__  // Its templates would overload the runtime's functions.
#include <cuda.h>
#include <cuda_runtime_api.h>
#if CUDA_VERSION >= 13000
#include <cublasLt.h>
#include <cublas_api.h>
#include <cudnn.h>
#include <nccl.h>
#include <nvml.h>
#endif

#include <algorithm>
#include <tuple>
#include <type_traits>

// Without C's linkage, the emulator's functions can stand beside NVIDIA's of the same name.
#define TRAINMARK_STANDS_IN
#if CUDA_VERSION < 13000
#undef cudaGetDeviceProperties
#undef cudaStreamGetCaptureInfo
#endif
#include "emulator/driver.cpp"
#include "emulator/math_libraries.cpp"
#include "emulator/nccl.cpp"
#include "emulator/nvml.cpp"
#include "emulator/runtime.cpp"

namespace ours = trainmark::emulator;
using ours::Attribute;

// Functions.

template <typename T>
concept Sized = requires {
  sizeof(T);
}
&&!std::is_function_v<T>;

/// Whether our type is passed in the same registers as NVIDIA's. If it is a pointer, what it points
/// to must be as large as theirs, though our structure may be only the start of theirs.
template <typename Ours, typename Theirs>
constexpr bool same_value() {
  if constexpr (std::is_void_v<Ours> || std::is_void_v<Theirs>) {
    return std::is_same_v<Ours, Theirs>;
  } else {
    using OurTarget = std::remove_pointer_t<Ours>;
    using TheirTarget = std::remove_pointer_t<Theirs>;
    if constexpr (std::is_pointer_v<Ours> && Sized<OurTarget> && Sized<TheirTarget>) {
      if (std::is_class_v<OurTarget> ? sizeof(OurTarget) > sizeof(TheirTarget)
                                     : sizeof(OurTarget) != sizeof(TheirTarget)) {
        return false;
      }
    }
    return sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
           std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
  }
}

template <typename Result, typename... Ours, typename TheirResult, typename... Theirs>
constexpr bool same_call(Result (*)(Ours...), TheirResult (*)(Theirs...)) {
  return []<size_t... at>(std::index_sequence<at...>) {
    return (same_value<Result, TheirResult>() && ... &&
            same_value<Ours, std::tuple_element_t<at, std::tuple<Theirs...>>>());
  }
  (std::index_sequence_for<Ours...>());
}

template <typename Result, typename First, typename... Rest>
constexpr bool makes_handle(Result (*)(First, Rest...)) {
  return std::is_pointer_v<First> && std::is_pointer_v<std::remove_pointer_t<First>>;
}

#define SAME_CALL(name) static_assert(same_call(&ours::name, &::name), #name);
#define MAKES_HANDLE(name) static_assert(makes_handle(&::name), #name);
#include "calls.inc"

// Results.

#define SAME(a, b) static_assert(static_cast<long>(a) == static_cast<long>(b), #a)
#define RESULT(name, runtime, driver)   \
  SAME(ours::name, cudaError##runtime); \
  SAME(ours::name, CUDA_ERROR_##driver)
SAME(ours::kSuccess, cudaSuccess);
RESULT(kInvalidValue, InvalidValue, INVALID_VALUE);
RESULT(kOutOfMemory, MemoryAllocation, OUT_OF_MEMORY);
RESULT(kNotInitialized, InitializationError, NOT_INITIALIZED);
RESULT(kNoDevice, NoDevice, NO_DEVICE);
RESULT(kInvalidDevice, InvalidDevice, INVALID_DEVICE);
RESULT(kNotSupported, NotSupported, NOT_SUPPORTED);
SAME(ours::kInvalidConfiguration, cudaErrorInvalidConfiguration);
SAME(ours::kDriverTooOld, cudaErrorInsufficientDriver);

// A device's attributes, and where its properties have them.

constexpr size_t offset_of(Attribute attribute) {
  for (const ours::PropertyField& field : ours::kPropertyFields) {
    if (field.attribute == attribute) {
      return CUDA_VERSION < 13000 ? field.offset_in_12 : field.offset_in_13;
    }
  }
  return 0;
}

// Each PROPERTY advances __COUNTER__, so the line after them can check that none is missing.
constexpr int kFirstProperty = __COUNTER__ + 1;
#define PROPERTY(name, attribute, field)                             \
  SAME(Attribute::name, cudaDevAttr##attribute);                     \
  SAME(offset_of(Attribute::name), offsetof(cudaDeviceProp, field)); \
  static_assert(__COUNTER__ >= kFirstProperty)
PROPERTY(shared_per_block, MaxSharedMemoryPerBlock, sharedMemPerBlock);
PROPERTY(registers_per_block, MaxRegistersPerBlock, regsPerBlock);
PROPERTY(warp_size, WarpSize, warpSize);
PROPERTY(threads_per_block, MaxThreadsPerBlock, maxThreadsPerBlock);
PROPERTY(block_x, MaxBlockDimX, maxThreadsDim[0]);
PROPERTY(block_y, MaxBlockDimY, maxThreadsDim[1]);
PROPERTY(block_z, MaxBlockDimZ, maxThreadsDim[2]);
PROPERTY(grid_x, MaxGridDimX, maxGridSize[0]);
PROPERTY(grid_y, MaxGridDimY, maxGridSize[1]);
PROPERTY(grid_z, MaxGridDimZ, maxGridSize[2]);
PROPERTY(constant_memory, TotalConstantMemory, totalConstMem);
PROPERTY(major, ComputeCapabilityMajor, major);
PROPERTY(minor, ComputeCapabilityMinor, minor);
PROPERTY(processors, MultiProcessorCount, multiProcessorCount);
PROPERTY(maps_host_memory, CanMapHostMemory, canMapHostMemory);
PROPERTY(pci_bus, PciBusId, pciBusID);
PROPERTY(unified_addressing, UnifiedAddressing, unifiedAddressing);
PROPERTY(memory_bus_bits, GlobalMemoryBusWidth, memoryBusWidth);
PROPERTY(l2_bytes, L2CacheSize, l2CacheSize);
PROPERTY(threads_per_processor, MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor);
PROPERTY(shared_per_processor, MaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor);
PROPERTY(registers_per_processor, MaxRegistersPerMultiprocessor, regsPerMultiprocessor);
PROPERTY(cooperative_launch, CooperativeLaunch, cooperativeLaunch);
PROPERTY(shared_per_block_opt_in, MaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin);
PROPERTY(blocks_per_processor, MaxBlocksPerMultiprocessor, maxBlocksPerMultiProcessor);
PROPERTY(reserved_shared_per_block, ReservedSharedMemoryPerBlock, reservedSharedMemPerBlock);
PROPERTY(cluster_launch, ClusterLaunch, clusterLaunch);
SAME(__COUNTER__ - kFirstProperty, std::size(ours::kPropertyFields));
SAME(Attribute::clock_khz, cudaDevAttrClockRate);
SAME(Attribute::memory_clock_khz, cudaDevAttrMemoryClockRate);
SAME(Attribute::virtual_memory, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED);
SAME(CUDA_VERSION < 13000 ? ours::kPropertiesBytesIn12 : ours::kPropertiesBytesIn13,
     sizeof(cudaDeviceProp));

// Structures, and the constants that go with them.

#define FIELD(Ours, our_field, Theirs, field) \
  SAME(offsetof(ours::Ours, our_field), offsetof(Theirs, field))
FIELD(PropertiesStart, uuid, cudaDeviceProp, uuid);
FIELD(PropertiesStart, memory, cudaDeviceProp, totalGlobalMem);
FIELD(Dim3, z, cudaLaunchConfig_t, gridDim.z);
FIELD(FunctionAttributes, most_threads, cudaFuncAttributes, maxThreadsPerBlock);
FIELD(FunctionAttributes, registers, cudaFuncAttributes, numRegs);
FIELD(FunctionAttributes, ptx_version, cudaFuncAttributes, ptxVersion);
FIELD(FunctionAttributes, binary_version, cudaFuncAttributes, binaryVersion);
FIELD(FunctionAttributes, most_dynamic_shared, cudaFuncAttributes, maxDynamicSharedSizeBytes);
SAME(ours::kFunctionMostThreads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
SAME(ours::kFunctionRegisters, CU_FUNC_ATTRIBUTE_NUM_REGS);
FIELD(PointerAttributes, device, cudaPointerAttributes, device);
FIELD(PointerAttributes, on_device, cudaPointerAttributes, devicePointer);
FIELD(PointerAttributes, on_host, cudaPointerAttributes, hostPointer);
SAME(ours::kHostMemory, cudaMemoryTypeHost);
SAME(ours::kDeviceMemory, cudaMemoryTypeDevice);
SAME(ours::kDeviceMemory, CU_MEMORYTYPE_DEVICE);
SAME(ours::kPointerMemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
SAME(ours::kPointerOnDevice, CU_POINTER_ATTRIBUTE_DEVICE_POINTER);
SAME(ours::kPointerDevice, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
FIELD(AllocationProperties, device, CUmemAllocationProp, location.id);

#if CUDA_VERSION >= 13000
SAME(ours::kCublasNotSupported, CUBLAS_STATUS_NOT_SUPPORTED);
SAME(ours::kCublasHeuristicBytes, sizeof(cublasLtMatmulHeuristicResult_t));
SAME(ours::kCudnnNotSupported, CUDNN_STATUS_NOT_SUPPORTED);
SAME(ours::kCudnnConvolution, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
SAME(ours::kCudnnHeuristicResults, CUDNN_ATTR_ENGINEHEUR_RESULTS);
SAME(ours::kCudnnConfiguredEngine, CUDNN_ATTR_ENGINECFG_ENGINE);
SAME(ours::kCudnnEngineCount, CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT);
SAME(ours::kCudnnInt64, CUDNN_TYPE_INT64);
SAME(ours::kCudnnInt32, CUDNN_TYPE_INT32);
SAME(ours::kNcclInvalidUsage, ncclInvalidUsage);
SAME(ours::kNcclMin, ncclMin);
SAME(sizeof(ours::NcclId), sizeof(ncclUniqueId));
SAME(std::size(ours::kNcclTypeBytes), ncclNumTypes);
SAME(ours::kNcclTypeBytes[ncclInt32], 4);
SAME(ours::kNcclTypeBytes[ncclInt64], 8);
SAME(ours::kNcclTypeBytes[ncclFloat32], 4);
SAME(ours::kNcclTypeBytes[ncclBfloat16], 2);
SAME(ours::kNvmlInvalidArgument, NVML_ERROR_INVALID_ARGUMENT);
SAME(ours::kNvmlNotSupported, NVML_ERROR_NOT_SUPPORTED);
SAME(ours::kNvmlInsufficientSize, NVML_ERROR_INSUFFICIENT_SIZE);
FIELD(NvmlMemory, free, nvmlMemory_t, free);
FIELD(NvmlMemory, used, nvmlMemory_t, used);
#endif
