#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "probe/gpu.h"
#include "probe/system_files.h"
#include "training/device_table.h"

namespace trainmark {
namespace {

/// Where the kernel describes one device.
struct Node {
  int64_t number = 0;   ///< In KFD's topology.
  uint64_t gpu_id = 0;  ///< KFD's name for it among a process's files.
  Path device;
  Path hwmon;
};

std::vector<int64_t> numbered_entries(const Path& folder) {
  std::vector<int64_t> numbers;
  for (const std::string& name : list_folder(folder)) {
    if (const auto number = parse_integer(name)) numbers.push_back(*number);
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

/// The second die of a card reads 0, or nothing.
std::optional<double> watts_of(const Node& node) {
  for (const char* file : {"power1_average", "power1_input"}) {
    const uint64_t microwatts = read_counter(node.hwmon / file).value_or(0);
    if (microwatts > 0) return static_cast<double>(microwatts) * 1e-6;
  }
  return std::nullopt;
}

/// `indep_throttle_status` of gpu_metrics, which only its version 1.3 has.
uint64_t throttle_bits(const Node& node) {
  constexpr size_t kOffset = 112;
  const std::string table = try_read_file(node.device / "gpu_metrics").value_or("");
  uint64_t bits = 0;
  if (table.size() < kOffset + sizeof bits || table[2] != 1 || table[3] != 3) return 0;
  std::memcpy(&bits, table.data() + kOffset, sizeof bits);
  return bits == ~uint64_t{0} ? 0 : bits;
}

bool is_at_critical_temperature(const Node& node) {
  const auto now = read_counter(node.hwmon / "temp2_input");  // The hottest spot of the die.
  const uint64_t critical = read_counter(node.hwmon / "temp2_crit").value_or(0);
  return now && critical > 0 && *now >= critical;
}

/// The MI250 and MI250X share a PCI id, and a partition has its card's: compute units tell.
const DeviceModel* model_of(const std::string& properties, bool& is_partition) {
  const uint64_t id = number_field(properties, "device_id").value_or(0);
  const uint64_t per_unit = number_field(properties, "simd_per_cu").value_or(0);
  const uint64_t units =
      number_field(properties, "simd_count").value_or(0) / std::max<uint64_t>(per_unit, 1);
  for (const DeviceModel& model : device_models()) {
    if (std::count(model.pci_ids.begin(), model.pci_ids.end(), id) == 0) continue;
    is_partition = units != model.compute_units;
    if (!is_partition) return &model;
  }
  return nullptr;
}

/// The first partition has the files of the whole card, and the others have none.
bool is_partitioned(const Node& node) {
  const std::string mode = read_line(node.device / "current_compute_partition");
  return mode.ends_with("PX") && mode != "SPX";
}

std::string interconnect_of(const Path& topology, const Path& device) {
  constexpr uint64_t kXgmi = 11;
  for (const std::string& link : list_folder(topology / "io_links")) {
    const std::string properties = read_line(topology / "io_links" / link / "properties");
    if (number_field(properties, "type") == kXgmi) return "xGMI";
  }
  const auto width = read_counter(device / "max_link_width");
  const uint64_t speed = read_counter(device / "max_link_speed").value_or(0);  // "16.0 GT/s PCIe"
  int generation = 0;
  for (const uint64_t rate : {2, 5, 8, 16, 32, 64}) generation += speed >= rate ? 1 : 0;
  return width && generation > 0 ? fmt::format("PCIe {}.0 x{}", generation, *width) : "";
}

class Amdgpu final : public GpuDriver {
 public:
  Amdgpu() : kfd_(system_path("sys/class/kfd/kfd")) {
    vendor = Vendor::amd;
    for (const int64_t number : numbered_entries(kfd_ / "topology/nodes")) add(number);
    if (gpus.empty()) return;
    fault.clear();
    version = read_line(system_path("sys/module/amdgpu/version"));  // Only a packaged one has it.
    pair_dies();
  }

  [[nodiscard]] GpuReading read(const Gpu& gpu) const override {
    const Node& node = nodes_[gpu.handle];
    GpuReading reading;
    for (const int64_t pid : numbered_entries(kfd_ / "proc")) {
      // Every process that has opened KFD has a file for each device, used or not.
      const auto bytes = read_counter(kfd_ / fmt::format("proc/{}/vram_{}", pid, node.gpu_id));
      if (!bytes || *bytes == 0) continue;
      // Some kernels subtract more than they added, and print the negative count as unsigned.
      const bool wrapped = static_cast<int64_t>(*bytes) < 0;
      reading.processes.push_back(
          {static_cast<pid_t>(pid), wrapped ? std::nullopt : std::optional(Bytes{*bytes})});
    }
    if (gpu.is_partition) return reading;
    if (const auto bytes = read_counter(node.device / "mem_info_vram_used")) {
      reading.used = Bytes{*bytes};
    }
    if (const auto percent = read_counter(node.device / "gpu_busy_percent")) {
      reading.utilization = static_cast<double>(*percent) / 100;
    }
    reading.watts = watts_of(node);

    // Bits 0-31 are limits of power and current, 32-47 of temperature. Some cards always set the
    // hot spot's, so its sensor is asked instead.
    constexpr uint64_t kPower = 0xffff'ffff;
    constexpr uint64_t kHeat = 0xffef'0000'0000;
    const uint64_t bits = throttle_bits(node);
    if ((bits & kPower) != 0) {
      const auto cap = read_counter(node.hwmon / "power1_cap");
      reading.power_capped = cap && cap < read_counter(node.hwmon / "power1_cap_default");
    }
    if ((bits & kHeat) != 0 || is_at_critical_temperature(node)) reading.slowdown = "heat";
    return reading;
  }

  /// Its counter has been seen stuck, so power is added up instead.
  [[nodiscard]] std::optional<double> joules(const Gpu& /*gpu*/) const override { return {}; }

 private:
  void add(int64_t number) {
    const Path topology = kfd_ / "topology/nodes" / std::to_string(number);
    const std::string properties = read_line(topology / "properties");
    const uint64_t gpu_id = read_counter(topology / "gpu_id").value_or(0);
    const auto minor = number_field(properties, "drm_render_minor");
    if (gpu_id == 0 || !minor) return;  // A CPU, or a device that our cgroup denies us.
    const std::string render = fmt::format("renderD{}", *minor);
    if (access(system_path("dev/dri/" + render).c_str(), R_OK | W_OK) != 0) {
      fault = fmt::format("there is an AMD GPU, but /dev/dri/{} cannot be opened", render);
      return;
    }
    Node node{number, gpu_id, system_path("sys/class/drm") / render / "device"};
    const std::vector<std::string> monitors = list_folder(node.device / "hwmon");
    node.hwmon = node.device / "hwmon" / (monitors.empty() ? "" : monitors.front());

    Gpu gpu{.handle = gpus.size(), .index = gpus.size(), .card = gpus.size()};
    const DeviceModel* model = model_of(properties, gpu.is_partition);
    if (is_partitioned(node)) gpu.is_partition = true;
    gpu.name = model != nullptr ? model->products.front() : read_line(node.device / "product_name");
    if (gpu.name.empty()) {
      gpu.name = fmt::format("AMD GPU {:#x}", number_field(properties, "device_id").value_or(0));
    }
    if (model != nullptr) gpu.devices_per_card = static_cast<size_t>(model->devices_per_card);
    const uint64_t unique = number_field(properties, "unique_id").value_or(0);
    const std::string id =
        unique != 0 ? fmt::format("{:016x}", unique) : read_line(node.device / "unique_id");
    if (!id.empty()) gpu.uuid = "GPU-" + id;
    const auto bytes = read_counter(node.device / "mem_info_vram_total");
    if (bytes && !gpu.is_partition) gpu.memory = Bytes{*bytes};
    gpu.interconnect = interconnect_of(topology, node.device);
    gpus.push_back(std::move(gpu));
    nodes_.push_back(std::move(node));
  }

  /// The dies of a card are neighbours, and only the first reports power.
  void pair_dies() {
    for (size_t i = 1; i < gpus.size(); ++i) {
      const Node& first = nodes_[i - 1];
      const Node& second = nodes_[i];
      if (gpus[i].devices_per_card == 2 && first.number + 1 == second.number &&
          gpus[i - 1].card == i - 1 && !watts_of(second)) {
        gpus[i].card = i - 1;
      }
    }
  }

  Path kfd_;
  std::vector<Node> nodes_;
};

}  // namespace

std::unique_ptr<GpuDriver> open_amdgpu() { return std::make_unique<Amdgpu>(); }

}  // namespace trainmark
