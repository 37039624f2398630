#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "core/properties.h"

namespace trainmark {

enum class Vendor { nvidia, amd };

/// One device as PyTorch counts them: a card, one die of a card, or a MIG instance.
struct Gpu {
  size_t handle = 0;  ///< Its place in GpuDriver::gpus.
  size_t index = 0;   ///< The driver's number for it, which the MIG instances of a card share.
  std::string name;
  std::string uuid;
  std::optional<Bytes> memory;
  size_t card = 0;              ///< Equal for devices whose power is measured together.
  size_t devices_per_card = 1;  ///< Including any that this process may not use.
  bool is_partition = false;    ///< A share of a device, with no power or peak of its own.
  std::string interconnect;
};

struct GpuProcess {
  pid_t pid = 0;
  std::optional<Bytes> memory;
};

/// A device at one moment. What it does not tell is empty.
struct GpuReading {
  std::optional<Bytes> used;
  std::optional<double> utilization;  ///< From 0 to 1.
  std::optional<double> watts;        ///< Of its whole card; one device of a card has it.
  /// Held back by a cap that was set below its default. Any busy GPU runs at the default one.
  bool power_capped = false;
  std::string slowdown;  ///< Any other reason for which its clocks are held down.
  std::vector<GpuProcess> processes;
};

/// One vendor's way to read its devices.
class GpuDriver {
 public:
  virtual ~GpuDriver() = default;

  [[nodiscard]] virtual GpuReading read(const Gpu& gpu) const = 0;
  /// A counter of the card's energy. Slow on some drivers, so it is no part of `read`.
  [[nodiscard]] virtual std::optional<double> joules(const Gpu& gpu) const = 0;

  Vendor vendor = Vendor::nvidia;
  std::string version;
  std::vector<Gpu> gpus;  ///< All that this process may open, whatever *_VISIBLE_DEVICES says.
  std::string fault;      ///< Why an installed driver shows no device.
};

/// Never null: where the driver is absent it has no devices.
[[nodiscard]] std::unique_ptr<GpuDriver> open_nvml(const char* library = "libnvidia-ml.so.1");
[[nodiscard]] std::unique_ptr<GpuDriver> open_amdgpu();

/// NVIDIA's if it has a device, since an AMD one beside it is mostly the CPU's own graphics.
[[nodiscard]] std::unique_ptr<GpuDriver> open_gpu_driver();

struct VisibleGpus {
  std::vector<Gpu> gpus;  ///< In PyTorch's order.
  /// False where CUDA numbers unlike cards by its own guess of their speed, so that only the count
  /// of `gpus` is sure.
  bool is_exact = true;
};

/// What a process sees that has our variables with `overrides` laid over them.
[[nodiscard]] VisibleGpus visible_gpus(const GpuDriver& driver, const Properties& overrides = {});

/// Their distinct names or interconnects, joined by commas.
[[nodiscard]] std::string list_distinct(const std::vector<Gpu>& gpus, std::string Gpu::*field);

}  // namespace trainmark
