#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/units.h"
#include "core/suite.h"
#include "training/speeds.h"

namespace trainmark {

/// A row of data/devices.json. Figures are those of one device as PyTorch counts them: one die of
/// an MI250.
struct DeviceModel {
  std::string name;  ///< "a100-80gb".
  std::vector<std::string> aliases;
  std::vector<std::string> products;  ///< As drivers spell them; there is at least one.
  Bytes memory;                       ///< What PyTorch can use, which is less than is advertised.
  bool has_bf16 = false;
  bool has_fp8 = false;
  std::vector<std::pair<std::string, double>> tflops;  ///< Dense, by number format.
  int64_t devices_per_card = 1;
  int64_t capability = 0;      ///< NVIDIA's compute capability, 89 for 8.9; 0 for other vendors.
  uint64_t compute_units = 0;  ///< NVIDIA calls them multiprocessors.
  /// For AMD's cards, whose driver often has no name for them.
  std::vector<uint64_t> pci_ids;
  // Bytes a second, by the data sheet. A link is one device's, in one direction. The network is
  // that of the node in which such devices usually stand.
  double memory_bandwidth = 0;
  double link_bandwidth = 0;
  double network_bandwidth = 0;
  std::string curves_of;  ///< The GPU with measured curves that is most like it.
  double efficiency = 1;  ///< The share of its peak that it reaches, against that GPU's share.
  // Only of a device file.
  bool is_cpu = false;
  std::optional<Speeds> calibrated;

  /// False for a GPU that --gpu names only by its memory.
  [[nodiscard]] bool has_known_speed() const { return calibrated || !tflops.empty(); }

  /// FLOP/s in a value of --precision; nothing where the peak is not known.
  [[nodiscard]] std::optional<double> peak_flops(std::string_view precision) const;
};

[[nodiscard]] const std::vector<DeviceModel>& device_models();

/// By name, alias or product name, whatever the letter case and punctuation. Null for any other:
/// a near name is often a much slower device.
[[nodiscard]] const DeviceModel* find_device_model(std::string_view name);

/// The same for a name that the user typed. Throws InputError with suggestions.
[[nodiscard]] const DeviceModel& choose_device_model(std::string_view name);

/// The size of a node, for planning, pricing and measuring alike. A device file that was made on
/// one node may have seen only some of its GPUs, so a card of a known kind gets at least the usual
/// number. Any other file is taken at its word.
[[nodiscard]] int64_t devices_per_node(const DeviceModel& device);

/// The GPU that --gpu names; a size, such as "48GiB", is an A100 with that much memory.
/// Throws InputError.
[[nodiscard]] DeviceModel target_gpu(std::string_view name);

/// For a device without a `capability`.
[[nodiscard]] std::string why_not_emulated(const DeviceModel& device);

/// The device of `settings.gpu`, which may also be one of its device files.
[[nodiscard]] DeviceModel target_gpu(const Settings& settings);

/// The suite's settings, with this trial's GPU as `gpu`.
[[nodiscard]] Settings settings_for(const Suite& suite, const Trial& trial);

}  // namespace trainmark
