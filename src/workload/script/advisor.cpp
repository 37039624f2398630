// Each rule bounds its gain by the time of the part that the change touches.
#include "workload/script/advisor.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "training/device_table.h"

namespace trainmark {
namespace {

using Ruling = std::optional<Advice>;

/// The share of a step below which a change is not worth the user's time.
constexpr double kWorthwhile = 0.1;
/// Where a fix leaves much of the part, as fusing does of the update, the part must be larger.
constexpr double kWorthwhileInPart = 0.2;
constexpr size_t kMostPlaces = 4;

double share_of(const Evidence& seen, double seconds) {
  return seconds / seen.profile.parts.step();
}

double model_share(const Evidence& seen) {
  return share_of(seen, seen.profile.parts.forward + seen.profile.parts.backward);
}

Ruling starved_loader(const Evidence& seen) {
  const double share = share_of(seen, seen.profile.parts.data);
  if (share < kWorthwhile) return std::nullopt;
  const auto& workers = seen.facts.workers;
  return Advice{{NoticeCode::starved_loader,
                 fmt::format("each step waits {} for data",
                             format_duration(Seconds(seen.profile.parts.data))),
                 fmt::format("raise the DataLoader's num_workers{}, or prepare the data beforehand",
                             workers ? fmt::format(" (now {})", *workers) : "")},
                share};
}

Ruling padding(const Evidence& seen) {
  if (!seen.profile.real_tokens || !seen.profile.tokens) return std::nullopt;
  const double padded = 1 - *seen.profile.real_tokens / *seen.profile.tokens;
  if (padded < kWorthwhileInPart || padded * model_share(seen) < kWorthwhile) return std::nullopt;
  return Advice{
      {NoticeCode::padding, fmt::format("{:.0f}% of the tokens are padding", 100 * padded),
       "pad to the batch's longest sequence, group sequences by length, or pack them"},
      padded * model_share(seen)};
}

Ruling unfused_optimizer(const Evidence& seen) {
  const double share = share_of(seen, seen.profile.parts.optimizer);
  // Plain SGD is one pass over the weights already.
  if (!seen.facts.unfused.starts_with("Ada") || share < kWorthwhileInPart) return std::nullopt;
  return Advice{{NoticeCode::unfused_optimizer,
                 fmt::format("{} is not fused, and its update takes {}", seen.facts.unfused,
                             format_duration(Seconds(seen.profile.parts.optimizer))),
                 fmt::format("pass fused=True to {}", seen.facts.unfused)},
                share};
}

Ruling full_precision(const Evidence& seen) {
  const std::string& precision = seen.facts.precision;
  const DeviceModel* gpu = find_device_model(seen.facts.gpu);
  if (gpu == nullptr || !gpu->has_bf16 || !is_among(precision, {"fp32", "tf32"}))
    return std::nullopt;
  // Faster products do not help a GPU that mostly waits for the host.
  if (seen.utilization.value_or(1) < 0.5) return std::nullopt;
  const auto now = gpu->peak_flops(precision);
  const auto then = gpu->peak_flops("bf16");
  // What is bound by memory gains too, from half the bytes.
  const double saves = model_share(seen) * (now && then ? std::max(1 - *now / *then, 0.5) : 1);
  if (saves < kWorthwhile) return std::nullopt;
  return Advice{{NoticeCode::full_precision,
                 fmt::format("the model computes in {} on a GPU that has bf16", precision),
                 "use torch.autocast with dtype=torch.bfloat16, or the framework's bf16 setting"},
                saves};
}

Ruling recompilation(const Evidence& seen) {
  // Once is how PyTorch learns that a shape varies.
  const Interludes& interludes = seen.interludes;
  if (interludes.recompiles < 2) return std::nullopt;
  const double training = static_cast<double>(seen.steps_seen) * seen.profile.parts.step();
  const double share = interludes.recompiling / (interludes.recompiling + training);
  if (share < kWorthwhile) return std::nullopt;
  return Advice{{NoticeCode::recompilation,
                 fmt::format("torch.compile compiled again in {} of the first {} steps, for {}",
                             interludes.recompiles, seen.steps_seen,
                             format_duration(Seconds(interludes.recompiling))),
                 "keep shapes and Python values fixed, or pass dynamic=True; TORCH_LOGS=recompiles "
                 "says what changed"},
                share};
}

/// Without the waits the host would run ahead, and do its own work while the GPU is busy.
Ruling read_back(const Evidence& seen) {
  std::vector<std::string> places = seen.facts.syncs;
  const StepParts& parts = seen.profile.parts;
  const double share = share_of(seen, parts.data + parts.other);
  if (places.empty() || share_of(seen, parts.other) < kWorthwhile / 2) return std::nullopt;
  places.resize(std::min(places.size(), kMostPlaces));
  return Advice{
      {NoticeCode::read_back, "in every step the host waits for the GPU at " + join(places, ", "),
       "read values such as loss.item() only when you log them, and copy batches with "
       "pin_memory=True and non_blocking=True"},
      share};
}

/// A larger batch spreads what a step costs whatever its size, and keeps an idle GPU busier.
Ruling unused_memory(const Evidence& seen) {
  if (!seen.reserved || !seen.facts.capacity || *seen.reserved > *seen.facts.capacity / 2)
    return std::nullopt;
  const StepParts& parts = seen.profile.parts;
  const double idle = 1 - seen.utilization.value_or(1) - share_of(seen, parts.data + parts.other);
  const double share = std::max(share_of(seen, parts.optimizer + parts.communication), idle);
  if (share < kWorthwhileInPart) return std::nullopt;
  return Advice{{NoticeCode::unused_memory,
                 fmt::format("it uses {} of the GPU's {}", format_bytes(*seen.reserved),
                             format_bytes(*seen.facts.capacity)),
                 "try a larger batch: put {batch} in the command, and add --batch auto"},
                share};
}

Ruling memory_leak(const Evidence& seen) {
  const double growth = seen.profile.growth.value_or(0);
  if (growth == 0) return std::nullopt;
  std::string finding =
      fmt::format("memory grows by {} in each step, like a leak", format_bytes(growth));
  if (seen.reserved && seen.facts.capacity) {
    finding +=
        fmt::format(", and fills the GPU in about {} more",
                    format_number(std::floor((*seen.facts.capacity - *seen.reserved) / growth)));
  }
  return Advice{{NoticeCode::memory_leak, finding,
                 "look for tensors that are kept, as by total += loss, and use detach() or item(); "
                 "a cache that is still filling looks the same"}};
}

Ruling straggler(const Evidence& seen) {
  const auto& slow = seen.profile.straggler;
  if (!slow) return std::nullopt;
  return Advice{
      {NoticeCode::straggler,
       fmt::format(
           "the others wait for rank {}, a straggler: it needs {} more a step, mostly in {}",
           slow->rank, format_duration(Seconds(slow->excess)), slow->where),
       "give the ranks equal work, and check that rank's device, cores and disk"},
      share_of(seen, slow->excess)};
}

}  // namespace

std::vector<Advice> advise(const Evidence& evidence) {
  std::vector<Advice> all;
  for (const auto rule : {starved_loader, padding, unfused_optimizer, full_precision, recompilation,
                          read_back, unused_memory, memory_leak, straggler}) {
    Ruling advice = rule(evidence);
    if (!advice) continue;
    if (advice->changes_learning()) {
      advice->notice.hint += "; this can change what is learned, so check the loss";
    }
    all.push_back(std::move(*advice));
  }
  return all;
}

}  // namespace trainmark
