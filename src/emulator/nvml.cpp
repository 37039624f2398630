// NVML. It sees all cards whatever CUDA_VISIBLE_DEVICES says, and does not start the driver.

#include <cstdlib>
#include <cstring>

#include "emulator/machine.h"

namespace trainmark::emulator {
namespace {

/// A handle is the card's index, plus one so that it is not null.
int index_of(Handle device) { return static_cast<int>(address_of(device) - 1); }

int write_text(const std::string& text, char* to, unsigned room) {
  if (text.size() >= room) return kNvmlInsufficientSize;
  std::memcpy(to, text.c_str(), text.size() + 1);
  return kSuccess;
}

}  // namespace

TRAINMARK_STANDS_IN const char* nvmlErrorString() { return "not supported by the emulated GPU"; }

TRAINMARK_STANDS_IN int nvmlSystemGetDriverVersion(char* text, unsigned room) {
  return write_text("emulated", text, room);
}

TRAINMARK_STANDS_IN int nvmlSystemGetCudaDriverVersion_v2(int* version) {
  *version = static_cast<int>(read_card().driver);
  return kSuccess;
}

TRAINMARK_STANDS_IN int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = static_cast<unsigned>(read_card().count);
  return kSuccess;
}

TRAINMARK_STANDS_IN int nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle* device) {
  if (index >= read_card().count) return kNvmlInvalidArgument;
  *device = pointer_to(Address{index} + 1);
  return kSuccess;
}

/// The id is "domain:bus:device.function", and a card's bus is its index.
TRAINMARK_STANDS_IN int nvmlDeviceGetHandleByPciBusId_v2(const char* id, Handle* device) {
  const char* bus = std::strchr(id, ':');
  if (bus == nullptr) return kNvmlInvalidArgument;
  const auto index = static_cast<unsigned>(std::strtoul(bus + 1, nullptr, 16));
  return nvmlDeviceGetHandleByIndex_v2(index, device);
}

TRAINMARK_STANDS_IN int nvmlDeviceGetName(Handle /*device*/, char* text, unsigned room) {
  return write_text(read_card().name, text, room);
}

TRAINMARK_STANDS_IN int nvmlDeviceGetUUID(Handle device, char* text, unsigned room) {
  return write_text(uuid_text(index_of(device)), text, room);
}

TRAINMARK_STANDS_IN int nvmlDeviceGetCudaComputeCapability(Handle /*device*/, int* major,
                                                           int* minor) {
  const Card card = read_card();
  *major = static_cast<int>(card.major);
  *minor = static_cast<int>(card.minor);
  return kSuccess;
}

/// Only this process uses the card.
TRAINMARK_STANDS_IN int nvmlDeviceGetMemoryInfo(Handle device, NvmlMemory* memory) {
  *memory = {.total = static_cast<uint64_t>(read_card().memory)};
  const Locked machine;
  for (const EmulatedDevice& each : machine->devices) {
    if (each.index == index_of(device)) memory->used = each.memory.used();
  }
  memory->free = memory->total - memory->used;
  return kSuccess;
}

TRAINMARK_STANDS_IN int nvmlDeviceGetComputeRunningProcesses(Handle /*device*/, unsigned* count) {
  *count = 0;
  return kSuccess;
}

}  // namespace trainmark::emulator
