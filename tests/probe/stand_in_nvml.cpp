// A stand-in for libnvidia-ml.so.1. $STAND_IN_GPUS names a folder with a folder for each GPU (0, 1,
// …, and 0/mig0 for a MIG instance), whose files hold its readings in NVML's units. They are read
// at each call, and one that is absent is NOT_SUPPORTED.

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>

#include "probe/nvml_abi.h"

namespace ours = trainmark::nvml;

#ifdef HAVE_NVML_H
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#define SAME_FIELD(Theirs, their_field, Ours, our_field) \
  static_assert(sizeof(Theirs) == sizeof(ours::Ours) &&  \
                offsetof(Theirs, their_field) == offsetof(ours::Ours, our_field))
SAME_FIELD(nvmlMemory_t, used, Memory, used);
SAME_FIELD(nvmlMemory_v2_t, reserved, MemoryV2, reserved);
SAME_FIELD(nvmlMemory_v2_t, used, MemoryV2, used);
SAME_FIELD(nvmlUtilization_t, gpu, Utilization, gpu);
SAME_FIELD(nvmlProcessInfo_v2_t, usedGpuMemory, ProcessInfo, used_memory);
SAME_FIELD(nvmlProcessInfo_t, usedGpuMemory, ProcessInfo, used_memory);
static_assert(ours::MemoryV2{}.version == nvmlMemory_v2);
static_assert(ours::kInsufficientSize == NVML_ERROR_INSUFFICIENT_SIZE);
static_assert(ours::kDriverNotLoaded == NVML_ERROR_DRIVER_NOT_LOADED);
static_assert(ours::kVersionMismatch == NVML_ERROR_LIB_RM_VERSION_MISMATCH);
static_assert(ours::kTextSize >= NVML_DEVICE_UUID_V2_BUFFER_SIZE);
static_assert(ours::kPowerCap == nvmlClocksThrottleReasonSwPowerCap);
static_assert(ours::kHardwareSlowdown == nvmlClocksThrottleReasonHwSlowdown);
static_assert(ours::kPowerBrake == nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
static_assert(ours::kThermalSlowdown == (nvmlClocksThrottleReasonSwThermalSlowdown |
                                         nvmlClocksThrottleReasonHwThermalSlowdown));
#else
using nvmlReturn_t = int;
using nvmlEnableState_t = unsigned;
using nvmlDevice_t = ours::Device;
using nvmlMemory_t = ours::Memory;
using nvmlMemory_v2_t = ours::MemoryV2;
using nvmlUtilization_t = ours::Utilization;
using nvmlProcessInfo_v2_t = ours::ProcessInfo;
#endif

namespace {

using Path = std::filesystem::path;

const auto kSuccess = static_cast<nvmlReturn_t>(0);
const auto kNotSupported = static_cast<nvmlReturn_t>(3);
const auto kNoPermission = static_cast<nvmlReturn_t>(4);

Path root() {
  const char* folder = std::getenv("STAND_IN_GPUS");
  return folder != nullptr ? folder : "/nonexistent";
}

const Path& folder_of(nvmlDevice_t device) { return *reinterpret_cast<const Path*>(device); }

nvmlReturn_t handle_for(const Path& folder, nvmlDevice_t* device) {
  static std::set<Path> folders;
  if (!exists(folder / "name")) return kNoPermission;
  *device = reinterpret_cast<nvmlDevice_t>(const_cast<Path*>(&*folders.insert(folder).first));
  return kSuccess;
}

template <typename Number>
nvmlReturn_t read(const Path& file, Number* number) {
  return std::ifstream(file) >> *number ? kSuccess : kNotSupported;
}

nvmlReturn_t read_text(const Path& file, char* text, unsigned length) {
  return std::ifstream(file).getline(text, length) ? kSuccess : kNotSupported;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

nvmlReturn_t nvmlInit_v2() {
  int status = 0;
  read(root() / "status", &status);
  return static_cast<nvmlReturn_t>(status);
}

nvmlReturn_t nvmlShutdown() { return kSuccess; }

nvmlReturn_t nvmlSystemGetDriverVersion(char* text, unsigned length) {
  return read_text(root() / "driver", text, length);
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  for (*count = 0; exists(root() / std::to_string(*count));) ++*count;
  return kSuccess;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  return handle_for(root() / std::to_string(index), device);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* text, unsigned length) {
  return read_text(folder_of(device) / "name", text, length);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* text, unsigned length) {
  return read_text(folder_of(device) / "uuid", text, length);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  read(folder_of(device) / "used", &memory->used);
  return read(folder_of(device) / "total", &memory->total);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  if (memory->version != 0x02000028) return kNotSupported;
  read(folder_of(device) / "used", &memory->used);
  read(folder_of(device) / "total", &memory->total);
  return read(folder_of(device) / "reserved", &memory->reserved);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* rates) {
  return read(folder_of(device) / "percent", &rates->gpu);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned* milliwatts) {
  return read(folder_of(device) / "milliwatts", milliwatts);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned* milliwatts) {
  return read(folder_of(device) / "cap", milliwatts);
}

nvmlReturn_t nvmlDeviceGetPowerManagementDefaultLimit(nvmlDevice_t device, unsigned* milliwatts) {
  return read(folder_of(device) / "default_cap", milliwatts);
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long* energy) {
  return read(folder_of(device) / "millijoules", energy);
}

// Only under its old name, as in drivers before 535.
nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long* reasons) {
  return read(folder_of(device) / "reasons", reasons);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned* count,
                                                     nvmlProcessInfo_v2_t* records) {
  std::ifstream lines(folder_of(device) / "processes");
  const unsigned room = *count;
  *count = 0;
  unsigned pid = 0;
  for (unsigned long long bytes = 0; lines >> pid >> bytes; ++*count) {
    if (*count < room) records[*count] = {pid, bytes, 0, 0};
  }
  return *count > room ? static_cast<nvmlReturn_t>(ours::kInsufficientSize) : kSuccess;
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link,
                                      nvmlEnableState_t* state) {
  unsigned links = 0;
  const nvmlReturn_t status = read(folder_of(device) / "links", &links);
  *state = static_cast<nvmlEnableState_t>(link < links ? 1 : 0);
  return status;
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t device, unsigned* generation) {
  return read(folder_of(device) / "pcie_generation", generation);
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t device, unsigned* width) {
  return read(folder_of(device) / "pcie_width", width);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* current, unsigned* pending) {
  *current = *pending = exists(folder_of(device) / "mig0") ? 1 : 0;
  return kSuccess;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t /*device*/, unsigned* count) {
  *count = 7;
  return kSuccess;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index,
                                                 nvmlDevice_t* instance) {
  return handle_for(folder_of(device) / ("mig" + std::to_string(index)), instance);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
