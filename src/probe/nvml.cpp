#include <dlfcn.h>

#include <array>
#include <map>

#include "base/text.h"
#include "probe/gpu.h"
#include "probe/host.h"
#include "probe/nvml_abi.h"

namespace trainmark {
namespace {

using nvml::Device;

class Nvml final : public GpuDriver {
 public:
  explicit Nvml(const char* library) : library_(dlopen(library, RTLD_LAZY | RTLD_LOCAL)) {
    if (library_ == nullptr) return;
    const int status = call("nvmlInit_v2");
    started_ = status == nvml::kSuccess;
    if (started_) {
      version = text("nvmlSystemGetDriverVersion");
      list_devices();
    } else if (status == nvml::kDriverNotLoaded) {
      fault = "NVIDIA's library is installed, but its kernel module is not loaded";
    } else if (status == nvml::kVersionMismatch) {
      fault = "NVIDIA's library and kernel module are of different versions";
    } else {
      fault = fmt::format("NVIDIA's library did not start (NVML error {})", status);
    }
  }
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;

  // The library stays loaded: it may have threads of its own.
  ~Nvml() override {
    if (started_) call("nvmlShutdown");
  }

  [[nodiscard]] GpuReading read(const Gpu& gpu) const override {
    Device device = devices_[gpu.handle];
    GpuReading reading{.processes = processes(device)};
    if (const auto bytes = memory(device)) reading.used = Bytes{bytes->used};
    if (gpu.is_partition) return reading;
    if (const auto rates = get<nvml::Utilization>("nvmlDeviceGetUtilizationRates", device)) {
      reading.utilization = rates->gpu / 100.0;
    }
    if (const auto milliwatts = get<unsigned>("nvmlDeviceGetPowerUsage", device)) {
      reading.watts = *milliwatts / 1e3;
    }
    auto reasons = get<unsigned long long>("nvmlDeviceGetCurrentClocksEventReasons", device);
    if (!reasons) {
      reasons = get<unsigned long long>("nvmlDeviceGetCurrentClocksThrottleReasons", device);
    }
    const auto has = [&](unsigned long long bits) { return (reasons.value_or(0) & bits) != 0; };
    if (has(nvml::kPowerCap)) {
      const auto cap = get<unsigned>("nvmlDeviceGetEnforcedPowerLimit", device);
      reading.power_capped =
          cap && cap < get<unsigned>("nvmlDeviceGetPowerManagementDefaultLimit", device);
    }
    if (has(nvml::kHardwareSlowdown)) reading.slowdown = "hardware slowdown";
    if (has(nvml::kPowerBrake)) reading.slowdown = "power brake";
    if (has(nvml::kThermalSlowdown)) reading.slowdown = "heat";
    return reading;
  }

  [[nodiscard]] std::optional<double> joules(const Gpu& gpu) const override {
    const auto millijoules =
        get<unsigned long long>("nvmlDeviceGetTotalEnergyConsumption", devices_[gpu.handle]);
    return millijoules ? std::optional(static_cast<double>(*millijoules) / 1e3) : std::nullopt;
  }

 private:
  /// The arguments' types must be exactly those of the function.
  template <typename... Arguments>
  int call(const char* name, Arguments... arguments) const {
    const auto [entry, is_new] = symbols_.try_emplace(name);
    if (is_new) entry->second = dlsym(library_, name);
    if (entry->second == nullptr) return nvml::kFunctionNotFound;
    return reinterpret_cast<int (*)(Arguments...)>(entry->second)(arguments...);
  }

  /// For the functions whose last argument takes the result.
  template <typename Result, typename... Arguments>
  std::optional<Result> get(const char* name, Arguments... arguments) const {
    Result result{};
    if (call(name, arguments..., &result) != nvml::kSuccess) return std::nullopt;
    return result;
  }

  template <typename... Arguments>
  std::string text(const char* name, Arguments... arguments) const {
    std::array<char, nvml::kTextSize + 1> buffer{};
    call(name, arguments..., buffer.data(), nvml::kTextSize);
    return buffer.data();
  }

  /// Without the driver's own reserve, where it can be told apart.
  std::optional<nvml::Memory> memory(Device device) const {
    if (const auto bytes = get<nvml::MemoryV2>("nvmlDeviceGetMemoryInfo_v2", device)) {
      return nvml::Memory{bytes->total - bytes->reserved, bytes->free, bytes->used};
    }
    return get<nvml::Memory>("nvmlDeviceGetMemoryInfo", device);
  }

  std::vector<GpuProcess> processes(Device device) const {
    // _v2 comes first, and the array is twice as long as is said, because some drivers' _v3 wrote
    // larger records than their header declared.
    for (const char* name :
         {"nvmlDeviceGetComputeRunningProcesses_v2", "nvmlDeviceGetComputeRunningProcesses_v3"}) {
      for (unsigned room = 64; room <= 16384; room *= 4) {
        std::vector<nvml::ProcessInfo> records(size_t{2} * room);
        unsigned count = room;
        const int status = call(name, device, &count, records.data());
        if (status == nvml::kInsufficientSize) continue;
        if (status != nvml::kSuccess) break;
        std::vector<GpuProcess> found;
        for (unsigned i = 0; i < std::min(count, room); ++i) {
          GpuProcess& process = found.emplace_back();
          process.pid = static_cast<pid_t>(records[i].pid);
          const unsigned long long bytes = records[i].used_memory;
          if (bytes != nvml::kNotAvailable && bytes != 0) process.memory = Bytes{bytes};
        }
        return found;
      }
    }
    return {};
  }

  std::string interconnect(Device device) const {
    size_t links = 0;
    for (unsigned link = 0; link < nvml::kMostLinks; ++link) {
      if (get<unsigned>("nvmlDeviceGetNvLinkState", device, link) == 1U) ++links;
    }
    if (links > 0) return fmt::format("NVLink ({})", plural(links, "link"));
    const auto generation = get<unsigned>("nvmlDeviceGetMaxPcieLinkGeneration", device);
    const auto width = get<unsigned>("nvmlDeviceGetMaxPcieLinkWidth", device);
    return generation && width ? fmt::format("PCIe {}.0 x{}", *generation, *width) : "";
  }

  std::vector<Device> mig_instances(Device card) const {
    unsigned enabled = 0;
    unsigned pending = 0;
    call("nvmlDeviceGetMigMode", card, &enabled, &pending);
    const unsigned most =
        enabled == 1 ? get<unsigned>("nvmlDeviceGetMaxMigDeviceCount", card).value_or(0) : 0;
    std::vector<Device> instances;
    for (unsigned i = 0; i < most; ++i) {
      const auto instance = get<Device>("nvmlDeviceGetMigDeviceHandleByIndex", card, i);
      if (instance) instances.push_back(*instance);
    }
    return instances;
  }

  void list_devices() {
    const unsigned count = get<unsigned>("nvmlDeviceGetCount_v2").value_or(0);
    size_t index = 0;  // CUDA does not count the cards that it may not open.
    for (unsigned i = 0; i < count; ++i) {
      const auto card = get<Device>("nvmlDeviceGetHandleByIndex_v2", i);
      if (!card) continue;
      const std::vector<Device> instances = mig_instances(*card);
      for (Device device : instances.empty() ? std::vector<Device>{*card} : instances) {
        const auto bytes = memory(device);
        gpus.push_back({.handle = devices_.size(),
                        .index = index,
                        .name = text("nvmlDeviceGetName", device),
                        .uuid = text("nvmlDeviceGetUUID", device),
                        .memory = bytes ? std::optional(Bytes{bytes->total}) : std::nullopt,
                        .card = index,
                        .is_partition = !instances.empty(),
                        .interconnect = interconnect(*card)});
        // It has no memory but the host's, and so NVML tells of none.
        if (!bytes && contains(gpus.back().name, "GB10")) gpus.back().memory = usable_memory();
        devices_.push_back(device);
      }
      ++index;
    }
  }

  void* library_;
  bool started_ = false;
  std::vector<Device> devices_;
  mutable std::map<std::string_view, void*> symbols_;
};

}  // namespace

std::unique_ptr<GpuDriver> open_nvml(const char* library) {
  return std::make_unique<Nvml>(library);
}

}  // namespace trainmark
