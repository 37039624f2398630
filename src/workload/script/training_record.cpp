#include "workload/script/training_record.h"

#include <algorithm>

namespace trainmark {
namespace {

/// If more steps in a row than this evaluate or save, every step is taken to do so.
constexpr size_t kMostInterrupted = 2;

}  // namespace

bool TrainingRecord::add(const std::string& process, const ScriptFacts& facts) {
  if (!has(process)) {
    const bool fits = ranks_.empty() || this->facts().ranks == facts.ranks;
    if (!fits || ranks_.contains(facts.rank)) return false;
    if (!waits_for_all_) return true;
    rank_of_[process] = facts.rank;
  }
  ranks_[rank_of_[process]].facts = facts;
  return true;
}

void TrainingRecord::add(const std::string& process, const RankStep& step) {
  if (!has(process)) return;
  ranks_[rank_of_[process]].steps.push_back(step);
  newest_ = std::max(newest_, step.number);
  peak_ = std::max(peak_, step.peak);
  reserved_ = std::max(reserved_, step.reserved);
}

std::optional<JointStep> TrainingRecord::next() {
  if (ranks_.empty() || (waits_for_all_ && lacks_ranks())) return std::nullopt;
  while (std::ranges::none_of(ranks_, [](const auto& rank) { return rank.second.steps.empty(); })) {
    JointStep joint;
    for (auto& [number, rank] : ranks_) {
      joint.push_back(rank.steps.front());
      rank.steps.pop_front();
    }
    learning_.add(joint, facts());
    if (can_be_measured(joint)) return joint;
  }
  return std::nullopt;
}

bool TrainingRecord::can_be_measured(JointStep& joint) {
  const double compiling = std::ranges::max(joint, {}, &RankStep::compiling).compiling;
  interludes_.compiling += compiling;
  if (joint.front().number == 0) interludes_.first_compiling = compiling;
  const auto has_parts = [](const RankStep& step) { return step.parts.has_value(); };
  if (joint.front().number == 0 || !std::ranges::all_of(joint, has_parts)) return false;

  const auto parts_of = [](const RankStep& step) { return step.parts.value_or(StepParts()); };
  const StepParts busiest = parts_of(
      std::ranges::max(joint, {}, [&](const RankStep& step) { return parts_of(step).apart(); }));
  // A model is compiled anew for evaluation, and that time is counted above.
  interludes_.evaluation += std::max(busiest.evaluation - compiling, 0.0);
  interludes_.saving += busiest.saving;
  interrupted_in_a_row_ = busiest.apart() > 0 ? interrupted_in_a_row_ + 1 : 0;
  if (compiling > 0 && busiest.evaluation == 0) {
    ++interludes_.recompiles;
    interludes_.recompiling += compiling;
  }
  if (compiling > 0) return false;
  if (interrupted_in_a_row_ == 0) return true;
  if (interrupted_in_a_row_ <= kMostInterrupted) return false;
  interludes_.in_every_step = true;
  // The other ranks wait for that one, and cannot tell why.
  for (RankStep& step : joint) step.parts = busiest;
  return true;
}

int64_t step_to_halt_at(const TrainingRecord& record, double step) {
  constexpr double kOrderDelay = 0.4;  // Orders reach every rank within this time.
  if (record.ranks_seen() == 1) return 0;
  // A step is reported when the next is over, and on a GPU the host may be one further ahead.
  return record.newest() + 3 + static_cast<int64_t>(kOrderDelay / step);
}

}  // namespace trainmark
