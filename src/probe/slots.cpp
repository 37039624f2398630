#include "probe/slots.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "os/process.h"
#include "probe/gpu.h"
#include "probe/host.h"
#include "probe/system_files.h"

namespace trainmark {
namespace {

std::vector<Slot> split_gpus(size_t count, size_t devices) {
  const std::unique_ptr<GpuDriver> driver = open_gpu_driver();
  const VisibleGpus visible = visible_gpus(*driver);
  std::vector<Slot> slots(std::min(count, visible.gpus.size() / devices));
  for (size_t i = 0; i < slots.size(); ++i) {
    std::vector<std::string> names;
    std::vector<std::string> from_zero;
    for (size_t k = 0; k < devices; ++k) {
      const Gpu& gpu = visible.gpus[i * devices + k];
      // Numbers where they can serve, since launchers such as DeepSpeed's read no UUID.
      names.push_back(gpu.uuid.starts_with("MIG-") ? gpu.uuid : std::to_string(gpu.index));
      from_zero.push_back(std::to_string(k));
    }
    Properties& variables = slots[i].variables;
    if (driver->vendor == Vendor::nvidia) {
      variables.set("CUDA_VISIBLE_DEVICES", join(names, ","));
      if (visible.is_exact) variables.set("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
      continue;
    }
    variables.set("ROCR_VISIBLE_DEVICES", join(names, ","));
    for (const char* later : {"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}) {
      if (variable(later)) variables.set(later, join(from_zero, ","));
    }
  }
  return slots;
}

/// Our logical CPUs by package and physical core, since threads of one core slow each other down.
std::vector<std::vector<int>> physical_cores(const std::vector<int>& logical) {
  std::map<std::pair<uint64_t, uint64_t>, std::vector<int>> by_place;
  for (const int cpu : logical) {
    const Path topology = system_path(fmt::format("sys/devices/system/cpu/cpu{}/topology", cpu));
    by_place[{read_counter(topology / "physical_package_id").value_or(0),
              read_counter(topology / "thread_siblings_list").value_or(cpu)}]
        .push_back(cpu);
  }
  std::vector<std::vector<int>> cores;
  cores.reserve(by_place.size());
  for (auto& [place, threads] : by_place) cores.push_back(std::move(threads));
  return cores;
}

std::vector<Slot> split_cores(size_t count, size_t ranks) {
  const std::vector<int> logical = allowed_cores();
  std::vector<Slot> slots(std::min(count, logical.size() / ranks));
  if (slots.empty()) return slots;
  std::vector<std::vector<int>> units = physical_cores(logical);
  if (units.size() < slots.size() * ranks) {
    units.clear();
    for (const int cpu : logical) units.push_back({cpu});
  }
  const size_t share = units.size() / slots.size();  // Equal shares keep the trials comparable.
  for (size_t i = 0; i < slots.size(); ++i) {
    for (size_t k = i * share; k < (i + 1) * share; ++k) {
      slots[i].cores.insert(slots[i].cores.end(), units[k].begin(), units[k].end());
    }
    for (const char* name : {"OMP_NUM_THREADS", "MKL_NUM_THREADS"}) {
      const int64_t asked = parse_integer(variable(name).value_or("")).value_or(0);
      const bool fits = asked > 0 && static_cast<size_t>(asked) <= share;
      // PyTorch prefers MKL's variable, so it is never set over the user's choice for OpenMP.
      const bool applies = asked > 0 || std::string_view(name) == "OMP_NUM_THREADS";
      if (applies && !fits) slots[i].variables.set(name, std::to_string(share));
    }
  }
  return slots;
}

}  // namespace

std::vector<Slot> split_machine(int64_t count, int64_t devices, bool gpus) {
  if (count <= 1) return {Slot{}};
  const auto each = static_cast<size_t>(std::max<int64_t>(devices, 1));
  std::vector<Slot> slots = gpus ? split_gpus(static_cast<size_t>(count), each)
                                 : split_cores(static_cast<size_t>(count), each);
  if (slots.size() <= 1) return {Slot{}};
  return slots;
}

bool has_gpus() { return !visible_gpus(*open_gpu_driver()).gpus.empty(); }

}  // namespace trainmark
