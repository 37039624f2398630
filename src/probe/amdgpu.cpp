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
  Path topology;
  std::string properties;
  bool shares_host_memory = false;

  [[nodiscard]] uint64_t field(std::string_view name) const {
    return number_field(properties, name).value_or(0);
  }
  [[nodiscard]] uint64_t compute_units() const {
    return field("simd_count") / std::max<uint64_t>(field("simd_per_cu"), 1);
  }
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
const DeviceModel* model_of(const Node& node) {
  const DeviceModel* found = nullptr;
  for (const DeviceModel& model : device_models()) {
    if (std::ranges::count(model.pci_ids, node.field("device_id")) == 0) continue;
    if (found == nullptr || model.compute_units == node.compute_units()) found = &model;
  }
  return found;
}

/// What ROCm lets a process allocate: a partition's share, or on an APU a part of the host's
/// memory.
uint64_t usable_bytes(const Node& node) {
  uint64_t bytes = 0;
  for (const std::string& bank : list_folder(node.topology / "mem_banks")) {
    const std::string properties = read_trimmed(node.topology / "mem_banks" / bank / "properties");
    const uint64_t heap = number_field(properties, "heap_type").value_or(0);
    if (heap == 1 || heap == 2) bytes += number_field(properties, "size_in_bytes").value_or(0);
  }
  return bytes;
}

/// The two dies of a card are joined by four xGMI links, and dies of different cards by fewer.
/// Nothing where the kernel gives no link's speed; -1 where the other die is hidden.
std::optional<int64_t> other_die_of(const Node& node) {
  constexpr uint64_t kFourLinks = 200'000;  // Megabytes a second.
  std::optional<int64_t> other;
  for (const std::string& link : list_folder(node.topology / "io_links")) {
    const std::string properties = read_trimmed(node.topology / "io_links" / link / "properties");
    const uint64_t speed = number_field(properties, "max_bandwidth").value_or(0);
    if (speed >= kFourLinks) return number_field(properties, "node_to");
    if (speed > 0) other = -1;
  }
  return other;
}

/// The first partition has the files of the whole card, and the others have none.
bool is_partitioned(const Node& node) {
  const std::string mode = read_trimmed(node.device / "current_compute_partition");
  return mode.ends_with("PX") && mode != "SPX";
}

std::string interconnect_of(const Path& topology, const Path& device) {
  constexpr uint64_t kXgmi = 11;
  for (const std::string& link : list_folder(topology / "io_links")) {
    const std::string properties = read_trimmed(topology / "io_links" / link / "properties");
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
    if (access(system_path("dev/kfd").c_str(), R_OK | W_OK) != 0) {
      fault = "there is an AMD GPU, but /dev/kfd cannot be opened";
      gpus.clear();
      return;
    }
    fault.clear();
    name_partitions();
    version =
        read_trimmed(system_path("sys/module/amdgpu/version"));  // Only a packaged one has it.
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
    const auto used = read_counter(node.device / "mem_info_vram_used");
    if (used && !node.shares_host_memory) reading.used = Bytes{*used};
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
    const std::string properties = read_trimmed(topology / "properties");
    const uint64_t gpu_id = read_counter(topology / "gpu_id").value_or(0);
    const auto minor = number_field(properties, "drm_render_minor");
    has_hidden_nodes_ = has_hidden_nodes_ || properties.empty();
    if (gpu_id == 0 || !minor) return;  // A CPU, or a device that our cgroup denies us.
    const std::string render = fmt::format("renderD{}", *minor);
    if (access(system_path("dev/dri/" + render).c_str(), R_OK | W_OK) != 0) {
      fault = fmt::format("there is an AMD GPU, but /dev/dri/{} cannot be opened", render);
      has_hidden_nodes_ = true;
      return;
    }
    Node node{number, gpu_id,   system_path("sys/class/drm") / render / "device",
              {},     topology, properties};
    const std::vector<std::string> monitors = list_folder(node.device / "hwmon");
    node.hwmon = node.device / "hwmon" / (monitors.empty() ? "" : monitors.front());

    Gpu gpu{.handle = gpus.size(), .index = gpus.size(), .card = gpus.size()};
    const DeviceModel* model = model_of(node);
    gpu.is_partition =
        is_partitioned(node) || (model != nullptr && model->compute_units != node.compute_units());
    gpu.name =
        model != nullptr ? model->products.front() : read_trimmed(node.device / "product_name");
    if (gpu.name.empty()) {
      gpu.name = fmt::format("AMD GPU {:#x}", number_field(properties, "device_id").value_or(0));
    }
    if (model != nullptr && !gpu.is_partition)
      gpu.devices_per_card = static_cast<size_t>(model->devices_per_card);
    const uint64_t unique = number_field(properties, "unique_id").value_or(0);
    const std::string id =
        unique != 0 ? fmt::format("{:016x}", unique) : read_trimmed(node.device / "unique_id");
    if (!id.empty()) gpu.uuid = "GPU-" + id;
    const uint64_t own =
        gpu.is_partition ? 0 : read_counter(node.device / "mem_info_vram_total").value_or(0);
    const uint64_t usable = usable_bytes(node);
    node.shares_host_memory = usable > own;
    if (own > 0 || usable > 0) gpu.memory = Bytes{std::max(own, usable)};
    gpu.interconnect = interconnect_of(topology, node.device);
    gpus.push_back(std::move(gpu));
    nodes_.push_back(std::move(node));
  }

  /// The kernel gives a card's name and mode only to its first partition. This names the others
  /// after that one, so that equal partitions count as the same hardware.
  void name_partitions() {
    const std::vector<Gpu> found = gpus;
    for (Gpu& gpu : gpus) {
      const Node& own = nodes_[gpu.handle];
      const auto first = std::ranges::find_if(found, [&](const Gpu& other) {
        const Node& node = nodes_[other.handle];
        return other.is_partition && node.field("device_id") == own.field("device_id") &&
               node.compute_units() == own.compute_units();
      });
      if (first == found.end()) continue;
      gpu.is_partition = true;
      gpu.name = fmt::format("{} partition of {} CUs", first->name, own.compute_units());
    }
  }

  /// By their links. Without those, the dies of a card are neighbours on the bus, and only the
  /// first reports power.
  void pair_dies() {
    std::vector<size_t> dies;
    for (const Gpu& gpu : gpus) {
      if (gpu.devices_per_card == 2) dies.push_back(gpu.handle);
    }
    std::ranges::stable_sort(dies, {}, [&](size_t die) {
      return std::pair(nodes_[die].field("domain"), nodes_[die].field("location_id"));
    });
    const bool sees_all = !has_hidden_nodes_ && dies.size() % 2 == 0;
    for (size_t at = 0; at < dies.size(); ++at) {
      const Node& node = nodes_[dies[at]];
      if (const auto other = other_die_of(node)) {
        const auto partner =
            static_cast<size_t>(std::ranges::find(nodes_, *other, &Node::number) - nodes_.begin());
        gpus[dies[at]].card = std::min(dies[at], partner);
      } else if (at > 0 && gpus[dies[at - 1]].card == dies[at - 1]) {
        const Node& before = nodes_[dies[at - 1]];
        const bool is_pair = sees_all ? at % 2 == 1 && !(watts_of(before) && watts_of(node))
                                      : before.number + 1 == node.number && !watts_of(node);
        if (is_pair) gpus[dies[at]].card = dies[at - 1];
      }
    }
  }

  bool has_hidden_nodes_ = false;
  Path kfd_;
  std::vector<Node> nodes_;
};

}  // namespace

std::unique_ptr<GpuDriver> open_amdgpu() { return std::make_unique<Amdgpu>(); }

}  // namespace trainmark
