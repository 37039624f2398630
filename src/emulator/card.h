#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "emulator/abi.h"

namespace trainmark::emulator {

/// Holds the fields of a Card, as in "name=NVIDIA L4;memory=23568633036;major=8;minor=9".
constexpr const char* kCardVariable = "TRAINMARK_EMULATED_GPU";

/// The GPUs that the emulator poses as. All are alike.
struct Card {
  std::string name;
  int64_t count = 0;
  int64_t memory = 0;
  int64_t context = 0;        ///< Of `memory`, what a process takes by using the device.
  int64_t communication = 0;  ///< And what NCCL takes besides, with several ranks.
  int64_t major = 0;
  int64_t minor = 0;
  int64_t processors = 0;
  int64_t driver = 13090;  ///< The newest CUDA that it runs, as 1000 × major + 10 × minor.

  /// 0 for a feature that the emulator lacks.
  [[nodiscard]] int attribute(Attribute which, int index) const;

  /// The capability of the kernels that it runs, of those that PyPI's builds have. CUB refuses to
  /// sort if it is told one that it was not compiled for.
  [[nodiscard]] int kernels() const;

  /// The indices that CUDA_VISIBLE_DEVICES leaves, in its order.
  [[nodiscard]] std::vector<int> visible() const;
};

/// From the environment. Without the variable there are no GPUs.
[[nodiscard]] Card read_card();

[[nodiscard]] std::array<unsigned char, 16> uuid_bytes(int index);

/// As NVML spells it.
[[nodiscard]] std::string uuid_text(int index);

}  // namespace trainmark::emulator
