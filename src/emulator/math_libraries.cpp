// cuBLAS and cuDNN, as far as their answers matter. PyTorch gives both their workspaces itself.

#include <cstring>

#include "emulator/machine.h"

namespace trainmark::emulator {

TRAINMARK_STANDS_IN int cublasGetMathMode(Handle /*library*/, int* mode) {
  *mode = 0;
  return kSuccess;
}

TRAINMARK_STANDS_IN int cublasGetPointerMode_v2(Handle /*library*/, int* mode) {
  *mode = 0;
  return kSuccess;
}

/// There is one algorithm for everything.
TRAINMARK_STANDS_IN int cublasLtMatmulAlgoGetHeuristic(Handle /*library*/, Handle /*product*/,
                                                       Handle /*a*/, Handle /*b*/, Handle /*c*/,
                                                       Handle /*d*/, Handle /*preference*/,
                                                       int /*room*/, void* results, int* count) {
  std::memset(results, 0, kCublasHeuristicBytes);
  *count = 1;
  return kSuccess;
}

TRAINMARK_STANDS_IN const char* cudnnGetErrorString(int result) {
  return result == kSuccess ? "CUDNN_STATUS_SUCCESS" : "CUDNN_STATUS_NOT_SUPPORTED";
}

TRAINMARK_STANDS_IN void cudnnGetLastErrorString(char* text, size_t room) {
  if (room > 0) *text = '\0';
}

TRAINMARK_STANDS_IN int cudnnGetStream(Handle /*library*/, Handle* stream) {
  *stream = nullptr;
  return kSuccess;
}

/// Convolutions are counted, since the workspace that a real engine would ask for is not known.
TRAINMARK_STANDS_IN int cudnnBackendCreateDescriptor(int type, Handle* descriptor) {
  if (type == kCudnnConvolution) ++Locked()->convolutions;
  return make_handle(descriptor);
}

/// There is one engine for everything. It has no workspace, no knobs and no notes.
TRAINMARK_STANDS_IN int cudnnBackendGetAttribute(Handle /*descriptor*/, int name, int type,
                                                 int64_t room, int64_t* count, void* values) {
  const bool is_number = type == kCudnnInt64 || type == kCudnnInt32;
  const bool is_engine = name == kCudnnHeuristicResults || name == kCudnnConfiguredEngine;
  if (count != nullptr) *count = is_number || is_engine ? 1 : 0;
  if (values == nullptr || room < 1) return kSuccess;
  if (type == kCudnnInt64) *static_cast<int64_t*>(values) = name == kCudnnEngineCount ? 1 : 0;
  if (type == kCudnnInt32) *static_cast<int32_t*>(values) = 0;
  return kSuccess;
}

TRAINMARK_STANDS_IN int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    Handle, int, int, Handle, Handle, Handle, Handle, Handle, size_t* bytes) {
  *bytes = 0;
  return kSuccess;
}

TRAINMARK_STANDS_IN int cudnnGetBatchNormalizationBackwardExWorkspaceSize(Handle, int, int, Handle,
                                                                          Handle, Handle, Handle,
                                                                          Handle, Handle, Handle,
                                                                          size_t* bytes) {
  *bytes = 0;
  return kSuccess;
}

TRAINMARK_STANDS_IN int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(Handle, int, int,
                                                                             Handle, Handle,
                                                                             size_t* bytes) {
  *bytes = 0;
  return kSuccess;
}

}  // namespace trainmark::emulator
