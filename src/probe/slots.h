#pragma once

#include <cstdint>
#include <vector>

#include "core/properties.h"

namespace trainmark {

/// A share of this machine that one agent has to itself.
struct Slot {
  Properties variables;    ///< Those that confine a process to it: visible devices, thread counts.
  std::vector<int> cores;  ///< Empty for all.
};

/// Splits the visible GPUs, `devices` to a slot, or without `gpus` the cores, into at most `count`
/// disjoint slots. Where there is no room for two, it gives one slot that confines nothing.
[[nodiscard]] std::vector<Slot> split_machine(int64_t count, int64_t devices, bool gpus);

/// Whether a driver shows us any GPU.
[[nodiscard]] bool has_gpus();

}  // namespace trainmark
