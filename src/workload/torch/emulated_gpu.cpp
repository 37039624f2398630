#include "workload/torch/emulated_gpu.h"

#include "base/embedded.h"
#include "base/error.h"
#include "base/text.h"
#include "emulator/card.h"
#include "os/process.h"
#include "predict/reserve.h"
#include "probe/gpu.h"
#include "workload/torch/unpacking.h"

namespace trainmark {
namespace {

/// Returns the folder, which has the library under each name that programs look for.
Path unpack_emulator(const Path& parent) {
  const std::string_view library = embedded_file("emulator");
  const std::string_view guard = embedded_file("guard");
  const std::hash<std::string_view> hash;
  Path folder = parent / fmt::format("emulator-{:016x}", hash(library) ^ hash(guard));
  if (folder.string().find_first_of(" :;") != std::string::npos) {
    throw Error(fmt::format("a library cannot be preloaded from {}", folder.string()),
                "set XDG_CACHE_HOME to a path without spaces and colons");
  }
  provide_file(folder / "libcuda.so.1", library);
  provide_file(folder / "guard.so", guard);
  for (const char* name : {"libcuda.so", "libnvidia-ml.so.1"}) {
    std::error_code fault;
    std::filesystem::create_symlink("libcuda.so.1", folder / name, fault);
    if (fault && fault != std::errc::file_exists) {
      throw Error(fmt::format("cannot make a link in {}: {}", folder.string(), fault.message()));
    }
  }
  return folder;
}

std::string ahead_of_inherited(const char* name, const Path& first) {
  const std::string inherited = variable(name).value_or("");
  return first.string() + (inherited.empty() ? "" : ":" + inherited);
}

/// Its row of the table, with the memory that its own driver leaves.
std::optional<DeviceModel> card_of_this_machine() {
  const std::vector<Gpu> gpus = visible_gpus(*open_gpu_driver()).gpus;
  if (gpus.empty() || gpus[0].is_partition || !gpus[0].memory) return std::nullopt;
  const DeviceModel* row = find_device_model(gpus[0].name);
  if (row == nullptr) return std::nullopt;
  DeviceModel card = *row;
  card.memory = gpus[0].memory.value_or(card.memory);
  return card;
}

void check_vendor(const DeviceModel& card) {
  if (card.capability == 0) throw InputError(why_not_emulated(card));
}

}  // namespace

const Path& emulator_folder() {
  static const Path folder = unpack_in_cache("emulators", unpack_emulator);
  return folder;
}

DeviceModel card_to_emulate(const Settings& settings) {
  const auto card = settings.gpu.empty() ? card_of_this_machine() : target_gpu(settings);
  if (!card) {
    throw InputError("this machine has no GPU of the table of devices",
                     "name one, as in --gpu h100");
  }
  check_vendor(*card);
  return *card;
}

Properties emulated_gpu_variables(const DeviceModel& card, int64_t count, EmulatorOptions options) {
  check_vendor(card);
  const Path& folder = emulator_folder();
  std::string preloaded = folder / "libcuda.so.1";
  if (options.is_guarded) preloaded += ":" + (folder / "guard.so").string();
  std::vector<std::string> indices(static_cast<size_t>(count));
  for (size_t i = 0; i < indices.size(); ++i) indices[i] = std::to_string(i);
  return {
      {emulator::kCardVariable,
       fmt::format("name={};count={};memory={};context={};communication={};major={};minor={};"
                   "processors={}",
                   card.products.at(0), count, card.memory.count,
                   options.has_overhead ? kGpuContext.count : 0,
                   options.has_overhead ? kGpuCommunication.count : 0, card.capability / 10,
                   card.capability % 10, card.compute_units)},
      {"CUDA_VISIBLE_DEVICES", join(indices, ",")},
      {"LD_PRELOAD", ahead_of_inherited("LD_PRELOAD", preloaded)},
      {"LD_LIBRARY_PATH", ahead_of_inherited("LD_LIBRARY_PATH", folder)},
      {"TRITON_LIBCUDA_PATH", folder},
      // Kernels that were tuned by invented times must never be found by a real run.
      {"TRITON_CACHE_DIR", folder / "triton"},
      {"TORCHINDUCTOR_CACHE_DIR", folder / "inductor"},
      // Else a group of many ranks waits for several of them to begin it.
      {"TORCH_NCCL_RANKS_PER_ROOT", "1000000000"},
      // NVRTC's cache would ask the driver for what only a real one has.
      {"CUDA_CACHE_DISABLE", "1"},
  };
}

Emulation emulation_of_target(const Settings& settings) {
  if (variable("TRAINMARK_EMULATOR") == "off") return {.obstacle = "TRAINMARK_EMULATOR is off"};
  try {
    return {emulated_gpu_variables(card_to_emulate(settings))};
  } catch (const Error& error) {
    return {.obstacle = error.what()};
  }
}

}  // namespace trainmark
