#pragma once

// The calls of the driver that the runtime is built on.

#include "emulator/abi.h"

namespace trainmark::emulator {

TRAINMARK_STANDS_IN int cuDriverGetVersion(int* version);
TRAINMARK_STANDS_IN int cuGetErrorString(int result, const char** text);
TRAINMARK_STANDS_IN int cuGetErrorName(int result, const char** name);
TRAINMARK_STANDS_IN int cuGetProcAddress_v2(const char* name, void** function, int version,
                                            uint64_t flags, int* status);
TRAINMARK_STANDS_IN int cuDeviceGetCount(int* count);
TRAINMARK_STANDS_IN int cuDeviceGetAttribute(int* value, Attribute which, int device);
TRAINMARK_STANDS_IN int cuFuncGetAttribute(int* value, int which);
TRAINMARK_STANDS_IN int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void*,
                                                                    int threads);
TRAINMARK_STANDS_IN int cuStreamIsCapturing(Handle stream, int* status);

}  // namespace trainmark::emulator
