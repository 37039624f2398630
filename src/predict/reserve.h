#pragma once

#include "core/forecast.h"
#include "core/suite.h"

namespace trainmark {

// What a process takes of a GPU outside PyTorch's allocator: by using it, and for NCCL. The
// emulator takes the same.
constexpr Bytes kGpuContext = mebibytes(768);
constexpr Bytes kGpuCommunication = mebibytes(1024);

// Each of these gives a forecast its capacity, and the reserve that comes on top of live tensors.

/// The ranks share the machine's `memory`. `process` is the size of one before it has tensors.
void allow_for_cpu(Forecast& forecast, Bytes memory, Bytes process, uint64_t ranks,
                   const Settings& settings);

/// Each rank has a GPU with this `memory`.
void allow_for_gpu(Forecast& forecast, Bytes memory, uint64_t ranks, const Settings& settings);

/// The part of a GPU's reserve that depends on the axis `allocator`.
void allow_for_allocator(Forecast& forecast, std::string_view allocator);

}  // namespace trainmark
