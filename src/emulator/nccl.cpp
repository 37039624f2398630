// NCCL. Nothing is sent, and no rank waits for another, so one rank can stand for any number.
// Every other rank is taken to hold what this one holds.

#include <cstdio>
#include <cstring>
#include <iterator>

#include "emulator/machine.h"

namespace trainmark::emulator {
namespace {

struct Communicator {
  int ranks;  ///< 0 where it is not known.
  int rank;
};

struct Span {
  Address start = 0;
  size_t bytes = 0;
};

/// PyTorch gathers a list of tensors by a group of broadcasts, one from each rank.
struct CallGroup {
  int depth = 0;
  Span sent;
  std::vector<Span> received;
};

thread_local CallGroup call_group;

const Communicator& communicator_at(Handle handle) { return *static_cast<Communicator*>(handle); }

size_t bytes_of(size_t count, int type) {
  const auto index = static_cast<size_t>(type);
  return count * (index < std::size(kNcclTypeBytes) ? kNcclTypeBytes[index] : 1);
}

}  // namespace

TRAINMARK_STANDS_IN const char* ncclGetErrorString(int result) {
  return result == kSuccess ? "no error" : "invalid usage of the emulated GPU";
}

TRAINMARK_STANDS_IN const char* ncclGetLastError() { return ""; }

TRAINMARK_STANDS_IN int ncclGetUniqueId(NcclId* id) {
  std::memset(id, 1, sizeof *id);
  return kSuccess;
}

/// The first one with several ranks takes NCCL's share of the device, for all that follow.
TRAINMARK_STANDS_IN int ncclCommInitRank(Handle* made, int ranks, NcclId /*id*/, int rank) {
  constexpr int kUnhandledCudaError = 1;
  const Locked machine;
  if (machine->use(current_device()) != kSuccess) return kUnhandledCudaError;
  EmulatedDevice& device = machine->at(current_device());
  if (ranks > 1 && !device.communicates) {
    device.communicates = device.memory.take(static_cast<uint64_t>(machine->card.communication));
    if (!device.communicates) {
      std::fputs("NCCL WARN Cuda failure 2 'out of memory'\n", stderr);
      return kUnhandledCudaError;
    }
  }
  *made = new Communicator{ranks, rank};
  return kSuccess;
}

TRAINMARK_STANDS_IN int ncclCommInitRankConfig(Handle* made, int ranks, NcclId id, int rank) {
  return ncclCommInitRank(made, ranks, id, rank);
}

TRAINMARK_STANDS_IN int ncclCommInitRankScalable(Handle* made, int ranks, int rank) {
  return ncclCommInitRank(made, ranks, {}, rank);
}

/// The size of a part depends on what the other ranks ask for. PyTorch's key is the new rank.
TRAINMARK_STANDS_IN int ncclCommSplit(Handle /*whole*/, int color, int key, Handle* part) {
  *part = color < 0 ? nullptr : new Communicator{0, key};
  return kSuccess;
}

TRAINMARK_STANDS_IN int ncclCommDestroy(Handle communicator) {
  delete static_cast<Communicator*>(communicator);
  return kSuccess;
}

TRAINMARK_STANDS_IN int ncclCommCount(Handle communicator, int* ranks) {
  *ranks = communicator_at(communicator).ranks;
  return *ranks > 0 ? kSuccess : refuse("ncclCommCount after ncclCommSplit");
}

TRAINMARK_STANDS_IN int ncclCommUserRank(Handle communicator, int* rank) {
  *rank = communicator_at(communicator).rank;
  return kSuccess;
}

TRAINMARK_STANDS_IN int ncclCommGetAsyncError(Handle /*communicator*/, int* error) {
  *error = kSuccess;
  return kSuccess;
}

TRAINMARK_STANDS_IN int ncclGroupStart() {
  if (call_group.depth++ == 0) call_group = {.depth = 1};
  return kSuccess;
}

TRAINMARK_STANDS_IN int ncclGroupEnd() {
  if (--call_group.depth > 0) return kSuccess;
  const Span sent = call_group.sent;
  for (const Span& each : call_group.received) {
    if (each.bytes == sent.bytes) Locked()->values.copy(each.start, sent.start, sent.bytes);
  }
  return kSuccess;
}

TRAINMARK_STANDS_IN int ncclBroadcast(const void* from, void* to, size_t count, int type, int root,
                                      Handle communicator) {
  const Span span{address_of(to), bytes_of(count, type)};
  if (root == communicator_at(communicator).rank) {
    Locked()->values.copy(span.start, address_of(from), span.bytes);
    call_group.sent = span;
  } else if (call_group.depth > 0) {
    call_group.received.push_back(span);
  }
  return kSuccess;
}

TRAINMARK_STANDS_IN int ncclAllGather(const void* from, void* to, size_t count, int type,
                                      Handle communicator) {
  const auto ranks = static_cast<size_t>(communicator_at(communicator).ranks);
  if (ranks == 0) return compute();
  const size_t bytes = bytes_of(count, type);
  const Locked machine;
  for (size_t rank = 0; rank < ranks; ++rank) {
    machine->values.copy(address_of(to) + rank * bytes, address_of(from), bytes);
  }
  return kSuccess;
}

/// Ranks vote by a minimum, and all vote as this one does.
TRAINMARK_STANDS_IN int ncclAllReduce(const void* from, void* to, size_t count, int type,
                                      int operation) {
  if (operation != kNcclMin) return compute();
  Locked()->values.copy(address_of(to), address_of(from), bytes_of(count, type));
  return kSuccess;
}

TRAINMARK_STANDS_IN int ncclAllReduceConfig(const void* from, void* to, size_t count, int type,
                                            int operation) {
  return ncclAllReduce(from, to, count, type, operation);
}

TRAINMARK_STANDS_IN int ncclBroadcastConfig(const void* from, void* to, size_t count, int type,
                                            int root, Handle communicator) {
  return ncclBroadcast(from, to, count, type, root, communicator);
}

TRAINMARK_STANDS_IN int ncclAllGatherConfig(const void* from, void* to, size_t count, int type,
                                            Handle communicator) {
  return ncclAllGather(from, to, count, type, communicator);
}

}  // namespace trainmark::emulator
