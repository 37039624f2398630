#pragma once

// What the tests of NVIDIA's and of AMD's GPUs share.

#include <gtest/gtest.h>

#include "probe/gpu.h"
#include "probe/gpu_watch.h"

namespace trainmark {

inline constexpr uint64_t kGiB = 1ULL << 30U;
inline constexpr pid_t kOurs = 5'000'001;  ///< Above any real process id.

inline DeviceUse model_on(int64_t count) { return {DeviceUse::Kind::gpu, count, "bf16-mixed"}; }

/// Ends a watch that must have seen the attempt on a GPU.
inline Telemetry finish(GpuWatch& watch, double seconds = 10) {
  const std::optional<Telemetry> telemetry = watch.finish(Seconds(seconds));
  EXPECT_TRUE(telemetry.has_value());
  return telemetry.value_or(Telemetry());
}

/// The handles of the visible devices.
inline std::vector<size_t> seen(const GpuDriver& driver, const Properties& variables) {
  std::vector<size_t> handles;
  for (const Gpu& gpu : visible_gpus(driver, variables).gpus) handles.push_back(gpu.handle);
  return handles;
}

}  // namespace trainmark
