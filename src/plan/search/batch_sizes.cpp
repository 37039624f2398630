#include "plan/search/batch_sizes.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/text.h"
#include "training/point.h"

namespace trainmark {
namespace {

constexpr int64_t kDefaultBound = 65'536;
constexpr int64_t kDefaultBoundOnCpu = 1024;
/// Far beyond any real batch; it keeps the arithmetic on sizes exact.
constexpr int64_t kLargestBound = int64_t{1} << 30U;

std::vector<int64_t> divisors_of(int64_t number, int64_t most) {
  std::vector<int64_t> divisors;
  for (int64_t small = 1; small <= most && small <= number / small; ++small) {
    if (number % small != 0) continue;
    divisors.push_back(small);
    if (number / small != small && number / small <= most) divisors.push_back(number / small);
  }
  std::sort(divisors.begin(), divisors.end());
  return divisors;
}

}  // namespace

bool runs_on_cpu(const Trial& trial) {
  return trial.is_model() && trial.parameters.get("device") == "cpu";
}

BatchSizes::BatchSizes(const Trial& search, const Settings& settings) : search_(search) {
  const int64_t fallback = runs_on_cpu(search) ? kDefaultBoundOnCpu : kDefaultBound;
  largest_ = std::clamp<int64_t>(settings.max_batch.value_or(fallback), 1, kLargestBound);
  bound_ = fmt::format("{}--max-batch {}", settings.max_batch ? "" : "the default ", largest_);
  if (!settings.global_batch || (search.is_model() && TrainingPoint(search.parameters).infers))
    return;

  const int64_t replicas = replicas_of(search);
  replica_batch_ = *settings.global_batch / replicas;
  if (*settings.global_batch % replicas != 0 || replica_batch_ < 1) {
    problem_ = fmt::format("--global-batch {} cannot be divided among {} replicas",
                           *settings.global_batch, replicas);
    return;
  }
  divisors_ = divisors_of(replica_batch_, largest_);
  largest_ = divisors_.back();
  if (largest_ == replica_batch_) bound_ = fmt::format("--global-batch {}", *settings.global_batch);
}

int64_t BatchSizes::at_most(int64_t batch) const {
  if (divisors_.empty()) return std::clamp<int64_t>(batch, 0, largest_);
  const auto beyond = std::upper_bound(divisors_.begin(), divisors_.end(), batch);
  return beyond == divisors_.begin() ? 0 : *(beyond - 1);
}

std::optional<int64_t> BatchSizes::above(int64_t batch) const {
  if (batch >= largest_) return std::nullopt;
  if (divisors_.empty()) return batch + 1;
  return *std::upper_bound(divisors_.begin(), divisors_.end(), batch);
}

std::optional<int64_t> BatchSizes::between(int64_t low, int64_t high) const {
  const int64_t first = above(low).value_or(high);
  if (first >= high) return std::nullopt;
  const double middle = std::sqrt(static_cast<double>(low) * static_cast<double>(high));
  // Kernels like multiples of a power of two, and so do people.
  const auto grain = static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(1, (high - low) / 4))));
  const int64_t round = std::llround(middle / static_cast<double>(grain)) * grain;
  return std::max(first, at_most(std::min(round, high - 1)));
}

Trial BatchSizes::trial_at(int64_t batch) const {
  Trial trial = with_batch(search_, batch);
  if (divisors_.empty()) return trial;

  const std::string accumulate = std::to_string(replica_batch_ / batch);
  const std::string before = " accumulate=" + trial.parameters.get("accumulate");
  trial.parameters.set("accumulate", accumulate);
  trial.name = replace_all(trial.name, before, "") + " accumulate=" + accumulate;
  return trial;
}

}  // namespace trainmark
