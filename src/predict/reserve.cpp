#include "predict/reserve.h"

#include <algorithm>

namespace trainmark {
namespace {

// docs/fit.md says what each figure rests on.
constexpr Bytes kGpuWorkspaces = mebibytes(256);
constexpr double kGpuFragmentation = 0.02;
constexpr double kUnusableBlocks = 2;
constexpr Bytes kCpuBuffers = mebibytes(64);
constexpr double kCpuFragmentation = 0.25;

}  // namespace

void allow_for_cpu(Forecast& forecast, Bytes memory, Bytes process, uint64_t ranks,
                   const Settings& settings) {
  const Bytes share{memory.count / ranks};
  forecast.capacity = std::min(share, settings.memory_limit.value_or(share));
  forecast.fixed_reserve = {process.count + kCpuBuffers.count};
  forecast.reserve_share = kCpuFragmentation;
}

void allow_for_gpu(Forecast& forecast, Bytes memory, uint64_t ranks, const Settings& settings) {
  const uint64_t outside = kGpuContext.count + (ranks > 1 ? kGpuCommunication.count : 0);
  // A limit binds PyTorch's allocator, and the context lies outside that.
  const bool limited =
      settings.memory_limit && settings.memory_limit->count + outside < memory.count;
  forecast.capacity = limited ? *settings.memory_limit : memory;
  forecast.outside = {limited ? 0 : outside};
  forecast.fixed_reserve = {kGpuWorkspaces.count + forecast.outside.count};
}

void allow_for_allocator(Forecast& forecast, std::string_view allocator) {
  forecast.reserve_share = kGpuFragmentation;
  forecast.block_share = allocator == "expandable" ? 0 : kUnusableBlocks;
}

}  // namespace trainmark
