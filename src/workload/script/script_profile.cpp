#include "workload/script/script_profile.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/units.h"
#include "stats/summary.h"

namespace trainmark {
namespace {

using Count = std::optional<double> RankStep::*;
using JointSteps = std::vector<const JointStep*>;

/// Less than this a step is a log that grows, and takes a million steps to matter.
constexpr double kSmallestLeak = 32 * 1024;
constexpr size_t kFewestReadings = 8;
/// A straggler works this share of a step longer than the others, and is last in most steps.
constexpr double kStragglerShare = 0.15;
constexpr double kStragglerSteadiness = 0.9;

struct NamedPart {
  double StepParts::*seconds;
  const char* name;
};

constexpr NamedPart kOwnParts[] = {{&StepParts::data, "waiting for data"},
                                   {&StepParts::forward, "the forward pass"},
                                   {&StepParts::backward, "the backward pass"},
                                   {&StepParts::optimizer, "the optimizer"},
                                   {&StepParts::other, "the script's own code"}};

StepParts parts_of(const RankStep& step) { return step.parts.value_or(StepParts()); }

StepParts mean_parts(const JointSteps& steps, size_t rank) {
  StepParts sum;
  const auto count = static_cast<double>(steps.size());
  for (const JointStep* joint : steps) {
    const StepParts parts = parts_of(joint->at(rank));
    for (const NamedPart& part : kOwnParts) sum.*part.seconds += parts.*part.seconds / count;
    sum.communication += parts.communication / count;
  }
  return sum;
}

/// Each step's sum over the ranks; empty if any is unknown.
std::vector<double> sums_of(const JointSteps& steps, Count count) {
  std::vector<double> sums;
  for (const JointStep* joint : steps) {
    double& sum = sums.emplace_back();
    for (const RankStep& step : *joint) {
      const std::optional<double> value = step.*count;
      if (!value) return {};
      sum += *value;
    }
  }
  return sums;
}

/// The samples in each step. The model's inputs give the exact count, whatever a loader fetches
/// ahead. But a model may take a batch twice, or in another shape, so where the loader fetches in
/// most steps and its count is far from the model's, the loader's is used.
std::vector<double> samples_of(const JointSteps& steps) {
  JointSteps fetching = steps;
  std::erase_if(fetching, [](const JointStep* joint) { return joint->front().fetches == 0; });
  std::vector<double> taken = sums_of(steps, &RankStep::samples);
  if (4 * fetching.size() < 3 * steps.size()) return taken;
  std::vector<double> fetched = sums_of(fetching, &RankStep::fetched);
  if (fetched.empty()) return taken;
  const auto near = [](double a, double b) { return a < 1.25 * b && b < 1.25 * a; };
  if (!taken.empty() && near(mean(taken), mean(fetched))) return taken;
  fetched.resize(steps.size());
  return fetched;
}

/// Memory that is freed late rises and falls, so it is the floor that shows a leak: the lowest
/// reading of each quarter lies evenly above that of the one before.
std::optional<double> growth_of(std::span<const JointStep> steps, size_t rank) {
  std::vector<const RankStep*> readings;
  for (const JointStep& joint : steps) {
    if (joint.at(rank).held) readings.push_back(&joint.at(rank));
  }
  if (readings.size() < kFewestReadings) return std::nullopt;
  const size_t quarter = readings.size() / 4;
  std::array<const RankStep*, 4> floors{};
  for (size_t at = 0; at < floors.size(); ++at) {
    floors.at(at) =
        std::ranges::min(std::span(readings).subspan(at * quarter, quarter), {}, &RankStep::held);
  }
  const auto slope = [&](size_t from, size_t to) {
    return (floors.at(to)->held.value_or(0) - floors.at(from)->held.value_or(0)) /
           static_cast<double>(floors.at(to)->number - floors.at(from)->number);
  };
  const double whole = slope(0, 3);
  const bool is_even = std::min({slope(0, 1), slope(1, 2), slope(2, 3)}) > whole / 2;
  return whole >= kSmallestLeak && is_even ? whole : 0;
}

std::optional<Straggler> straggler_of(const JointSteps& steps, std::vector<StepParts> means,
                                      size_t slowest) {
  const StepParts own = means.at(slowest);
  means.erase(means.begin() + static_cast<ptrdiff_t>(slowest));
  if (means.empty()) return std::nullopt;
  const StepParts next = std::ranges::max(means, {}, &StepParts::own_work);
  const auto is_last = [&](const JointStep* joint) {
    return &*std::ranges::max_element(*joint, {}, [](const RankStep& step) {
      return parts_of(step).own_work();
    }) == &joint->at(slowest);
  };
  const double excess = own.own_work() - next.own_work();
  if (excess < kStragglerShare * own.step() ||
      static_cast<double>(std::ranges::count_if(steps, is_last)) <
          kStragglerSteadiness * static_cast<double>(steps.size())) {
    return std::nullopt;
  }
  const NamedPart worst = std::ranges::max(
      kOwnParts, {}, [&](const NamedPart& part) { return own.*part.seconds - next.*part.seconds; });
  return Straggler{static_cast<int64_t>(slowest), excess, worst.name};
}

}  // namespace

double seconds_of(const JointStep& joint) {
  double sum = 0;
  for (const RankStep& step : joint) sum += parts_of(step).step();
  return sum / static_cast<double>(joint.size());
}

ScriptProfile profile_of(std::span<const JointStep> steps, const ScriptFacts& facts,
                         std::optional<double> longest) {
  JointSteps kept;
  for (const JointStep& joint : steps) {
    if (!longest || seconds_of(joint) <= *longest) kept.push_back(&joint);
  }
  const size_t ranks = steps.front().size();
  const auto count = static_cast<double>(kept.size());
  ScriptProfile profile;
  std::vector<StepParts> means;
  for (size_t rank = 0; rank < ranks; ++rank) {
    means.push_back(mean_parts(kept, rank));
    profile.growth = std::max(profile.growth, growth_of(steps, rank));
  }
  // A heap that does not even hold the weights is not where this process keeps its tensors.
  const auto held =
      std::ranges::max(steps, {}, [](const JointStep& joint) { return joint.front().held; })
          .front()
          .held;
  if (held < facts.parameters.value_or(0) / 2 / static_cast<double>(facts.ranks))
    profile.growth.reset();

  const size_t slowest = std::ranges::max_element(means, {}, &StepParts::own_work) - means.begin();
  double step = 0;
  for (const JointStep* joint : kept) {
    step += seconds_of(*joint) / count;
    const RankStep& own = joint->at(slowest);
    profile.has_loader = profile.has_loader || parts_of(own).data > 0;
    profile.forward_is_gap = profile.forward_is_gap || own.forward_is_gap;
  }
  // The ranks' steps begin at slightly different moments, and the parts must add up to their mean.
  profile.parts = means[slowest];
  const double stretch = step / means[slowest].step();
  for (const NamedPart& part : kOwnParts) profile.parts.*part.seconds *= stretch;
  profile.parts.communication *= stretch;

  if (const auto losses = sums_of({&steps.back()}, &RankStep::loss); !losses.empty()) {
    profile.loss = losses.front() / static_cast<double>(ranks);
  }
  if (std::cmp_not_equal(ranks, facts.ranks)) return profile;
  profile.straggler = straggler_of(kept, means, slowest);
  const auto per_step = [&](const std::vector<double>& sums) -> std::optional<double> {
    if (sums.empty()) return std::nullopt;
    return mean(sums) / static_cast<double>(facts.ranks_per_batch.value_or(1));
  };
  profile.samples = per_step(samples_of(kept));
  profile.tokens = per_step(sums_of(kept, &RankStep::tokens));
  profile.real_tokens = per_step(sums_of(kept, &RankStep::real_tokens));
  profile.flops = per_step(sums_of(kept, &RankStep::flops));
  return profile;
}

}  // namespace trainmark
