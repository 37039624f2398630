#pragma once

#include "core/suite.h"
#include "training/device_table.h"

namespace trainmark {

/// The variables that put a child process, and all of its own, on `count` emulated cards. They hide
/// any real GPU. Unpacks the emulator. Throws InputError for a card that is not NVIDIA's.
[[nodiscard]] Properties emulated_gpu_variables(const DeviceModel& card, int64_t count = 1);

/// Whether `fit` can emulate its GPU: the one that --gpu names, or else this machine's.
struct Emulation {
  Properties variables;  ///< Empty if it cannot.
  std::string obstacle;  ///< Then why not.
};

[[nodiscard]] Emulation emulation_of_target(const Settings& settings);

}  // namespace trainmark
