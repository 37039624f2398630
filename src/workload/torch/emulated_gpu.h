#pragma once

#include "core/suite.h"
#include "os/files.h"
#include "training/device_table.h"

namespace trainmark {

struct EmulatorOptions {
  bool has_overhead = true;  ///< A context and NCCL take their share of the card.
  bool is_guarded = false;   ///< The guard is preloaded too.
};

/// Where the libraries and the kernels compiled on them are kept. Unpacks them. Throws Error.
[[nodiscard]] const Path& emulator_folder();

/// The GPU that --gpu names, or else this machine's. Throws InputError if it cannot be emulated.
[[nodiscard]] DeviceModel card_to_emulate(const Settings& settings);

/// The variables that put a child process, and all of its own, on `count` emulated cards. They hide
/// any real GPU. Unpacks the emulator. Throws InputError for a card that is not NVIDIA's.
[[nodiscard]] Properties emulated_gpu_variables(const DeviceModel& card, int64_t count = 1,
                                                EmulatorOptions options = {});

/// Whether `fit` can emulate its GPU: the one that --gpu names, or else this machine's.
struct Emulation {
  Properties variables;  ///< Empty if it cannot.
  std::string obstacle;  ///< Then why not.
};

[[nodiscard]] Emulation emulation_of_target(const Settings& settings);

}  // namespace trainmark
