#include "predict/plan_options.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "predict/recording.h"
#include "predict/reserve.h"
#include "predict/verdicts.h"
#include "training/point.h"

namespace trainmark {
namespace {

/// Computing the forward pass again costs a step at least this much.
constexpr double kLeastCostOfCheckpointing = 1.15;
/// Another layout is traced only where communication and small batches cost this much.
constexpr double kWorthATrace = 1.05;
/// A plan with more memory to spare, or a plainer layout, wins unless the other is this much
/// faster.
constexpr double kLeastGain = 1.003;

Layout layout_of(const Trial& trial) { return parse_layout(trial.parameters.get("parallel")); }

int64_t devices_in(const Trial& trial) { return count_of(trial.parameters, "devices"); }

/// Equal for the candidates that one trace serves.
std::string family_of(const Trial& trial) {
  const int64_t devices = layout_of(trial).pipeline > 0 ? devices_in(trial) : 0;
  return fmt::format("{} {} {}", trial.parameters.get("parallel"),
                     trial.parameters.get("checkpointing"), devices);
}

bool checkpoints(const Trial& trial) { return TrainingPoint(trial.parameters).checkpointing; }

bool splits_model_or_sequence(const Trial& trial) {
  const Layout layout = layout_of(trial);
  return layout.devices_per_replica() > 1 || layout.expert > 0;
}

/// Over how many devices one copy of the weights may be spread.
double holders_of_weights(const Trial& trial) {
  const Layout layout = layout_of(trial).on(devices_in(trial));
  return static_cast<double>(devices_in(trial)) /
         static_cast<double>(std::max<int64_t>(layout.replicate, 1));
}

}  // namespace

double steps_of(const Suite& suite, const Trial& trial) {
  const Goal goal = suite.settings.goal.value_or(Goal());
  const int64_t each = goal.counts_tokens ? count_of(trial.parameters, "seq") : 1;
  const auto samples = static_cast<double>(suite.settings.global_batch.value_or(1));
  return std::ceil(goal.amount / static_cast<double>(each) / samples);
}

PlanOptions::PlanOptions(const Suite& suite)
    : suite_(&suite), global_batch_(suite.settings.global_batch.value_or(1)) {
  for (const Trial& trial : suite.trials) {
    const std::string gpu = trial.parameters.get("gpu");
    if (!targets_.contains(gpu)) {
      DeviceModel device = target_gpu(settings_for(suite, trial));
      auto speeds = speeds_of(device, suite.settings.network);
      targets_[gpu] = {std::move(device), std::move(speeds)};
      gpus_.push_back(gpu);
    }
    if (trial.verdict != Outcome::planned || batches_of(trial).empty()) continue;
    targets_[gpu].candidates[devices_in(trial)].push_back(&trial);
  }
}

void PlanOptions::add_trace(const Attempt& attempt) {
  traces_.insert_or_assign(family_of(attempt.trial), attempt);
}

void PlanOptions::rule_out(const Trial& trial) {
  const int64_t batch = count_of(trial.parameters, "batch");
  int64_t& smallest = too_large_.try_emplace(trial.origin, batch).first->second;
  smallest = std::min(smallest, batch);
}

const Attempt* PlanOptions::trace_of(const Trial& candidate) const {
  const auto found = traces_.find(family_of(candidate));
  return found == traces_.end() ? nullptr : &found->second;
}

/// On the suite's first GPU if that has the layout, since its worker is running already.
Trial PlanOptions::trial_to_trace(const Trial& candidate) const {
  const auto merit = [&](const Trial& trial) {
    return std::pair(trial.parameters.get("gpu") == suite_->settings.gpu, devices_in(trial));
  };
  Trial chosen = candidate;
  for (const Trial& other : suite_->trials) {
    const bool is_same_family =
        other.verdict == Outcome::planned && family_of(other) == family_of(chosen);
    if (is_same_family && merit(other) > merit(chosen)) chosen = other;
  }
  // The second micro-batch finds the gradients there, and a pipeline holds one for each stage.
  const int64_t stages = std::max<int64_t>(layout_of(chosen).pipeline, 1);
  chosen.parameters.set("accumulate", std::to_string(stages + 1));
  chosen.parameters.set("batch", "auto");
  chosen.name = fmt::format("parallel={} checkpointing={}", chosen.parameters.get("parallel"),
                            chosen.parameters.get("checkpointing"));
  return chosen;
}

/// Whether a device could hold its share of the weights and the optimizer's state, going by the
/// smallest total that any trace so far has shown.
bool PlanOptions::may_hold_weights(const Trial& candidate) const {
  std::optional<double> whole;
  for (const auto& [family, trace] : traces_) {
    if (!trace.forecast) continue;
    const PhaseForecast moment = trace.forecast->fullest(1);
    const double own =
        (moment.weight_bytes + moment.optimizer_bytes) * holders_of_weights(trace.trial);
    whole = std::min(whole.value_or(own), own);
  }
  const Bytes memory = targets_.at(candidate.parameters.get("gpu")).device.memory;
  return whole.value_or(0) / holders_of_weights(candidate) < memory.value();
}

/// The batches that divide the global batch and are not ruled out, the smallest first.
std::vector<int64_t> PlanOptions::batches_of(const Trial& candidate) const {
  const TrainingPoint point(candidate.parameters);
  const auto ruled_out = too_large_.find(candidate.origin);
  int64_t most = std::min(global_batch_ / point.replicas(),
                          suite_->settings.max_batch.value_or(global_batch_));
  if (ruled_out != too_large_.end()) most = std::min(most, ruled_out->second - 1);
  std::vector<int64_t> batches;
  for (int64_t batch = 1; batch <= most; ++batch) {
    if (global_batch_ % (batch * point.replicas()) == 0 && batch == point.batch.value_or(batch)) {
      batches.push_back(batch);
    }
  }
  return batches;
}

std::optional<PlanOption> PlanOptions::adapted(const Trial& candidate) const {
  const Attempt* traced = trace_of(candidate);
  if (traced == nullptr || !traced->forecast || !traced->record) return std::nullopt;
  const DeviceModel& device = targets_.at(candidate.parameters.get("gpu")).device;
  const Layout layout = layout_of(candidate);
  const int64_t from = devices_in(traced->trial);
  const int64_t to = devices_in(candidate);
  Forecast forecast = resized(*traced->forecast, layout, from, to);
  if (!device.is_cpu) allow_for_gpu(forecast, device.memory, to, suite_->settings);
  Notices warnings = traced->warnings;
  if (forecast.is_emulated && device.capability == 0) {
    forecast.is_emulated = false;
    warnings.push_back(not_emulated(why_not_emulated(device)));
  }
  return PlanOption{.trial = candidate,
                    .trace = Attempt{.warnings = std::move(warnings),
                                     .hardware = device.name,
                                     .forecast = std::move(forecast),
                                     .record = resized(*traced->record, layout, from, to)}};
}

/// Chooses among the batches that fit with the forecast's reserve, which is cautious, so the
/// emulator seldom refuses them. The smallest batch is offered even without that reserve.
std::optional<PlanOption> PlanOptions::fastest_batch(const Trial& candidate) const {
  std::optional<PlanOption> option = adapted(candidate);
  const std::optional<Speeds>& speeds = targets_.at(candidate.parameters.get("gpu")).speeds;
  if (!option || !option->trace.forecast || !option->trace.record || !speeds) return std::nullopt;
  const Forecast& forecast = *option->trace.forecast;
  const StepRecord& record = *option->trace.record;
  const int64_t share = global_batch_ / replicas_of(candidate);
  std::optional<int64_t> chosen;
  for (const int64_t batch : batches_of(candidate)) {
    // The trace had the gradients of an earlier micro-batch, which a step of one has not.
    Forecast bound = forecast;
    if (batch == share)
      bound.capacity.count += std::llround(forecast.fullest(batch).gradient_bytes);
    if (chosen ? !forecast.fits(batch) : exceeds_any_allocator(bound, batch)) break;
    const auto step = predict_step(record, *speeds, batch, share / batch);
    if (!step || (chosen && kLeastGain * step->time.seconds > option->step)) continue;
    chosen = batch;
    option->step = step->time.seconds;
  }
  if (!chosen) return std::nullopt;
  const StepTime at_once = price_step(record, *speeds, share, 1);
  option->ideal_step = at_once.seconds - at_once.communication;
  option->trial = with_batch(candidate, *chosen);
  option->trial.parameters.set("accumulate", std::to_string(share / *chosen));
  return option;
}

std::optional<PlanOption> PlanOptions::fastest_of(const std::vector<const Trial*>& some) const {
  std::optional<PlanOption> best;
  for (const Trial* candidate : some) {
    auto option = fastest_batch(*candidate);
    if (option && (!best || kLeastGain * option->step < best->step)) best = std::move(option);
  }
  return best;
}

/// The next candidate that is worth a trace, among those for one count of one GPU; null if none is.
/// Layouts that split a model or a sequence are considered only with `splits`.
const Trial* PlanOptions::untraced_among(std::vector<const Trial*> some, bool splits) const {
  const bool takes_all = suite_->settings.goal.value_or(Goal()).names_layouts;
  const std::optional<PlanOption> best = fastest_of(some);
  const auto may_win = [&](const Trial& each) {
    if (!takes_all && splits_model_or_sequence(each) && (!splits || best)) return false;
    if (!best || checkpoints(best->trial))
      return !best || takes_all || best->can_gain(kWorthATrace);
    if (checkpoints(each)) return best->can_gain(kLeastCostOfCheckpointing);
    return takes_all || best->can_gain(kWorthATrace);
  };
  std::erase_if(some, [&](const Trial* each) {
    return trace_of(*each) != nullptr || !may_hold_weights(*each) || !may_win(*each);
  });
  // The suite has the plainest layouts first.
  return some.empty()
             ? nullptr
             : std::ranges::min(some, {}, [](const Trial* each) { return checkpoints(*each); });
}

/// One device and the largest count are always traced: the first is the simplest plan, the second
/// the fastest. The counts between are traced only until the GPU has a plan that meets the deadline
/// and is close to its ideal step.
std::optional<Trial> PlanOptions::next_trace() const {
  const Goal goal = suite_->settings.goal.value_or(Goal());
  const auto is_in_time = [&](const PlanOption& option) {
    return !goal.deadline ||
           option.step * steps_of(*suite_, option.trial) <= goal.deadline->count();
  };
  for (const bool splits : {false, true}) {
    for (const std::string& gpu : gpus_) {
      const auto& counts = targets_.at(gpu).candidates;
      std::vector<PlanOption> known = fastest(gpu);
      std::erase_if(known, std::not_fn(is_in_time));
      if (counts.empty() || (splits && !known.empty())) continue;
      std::vector<int64_t> open{1, counts.rbegin()->first};
      const bool is_settled = std::ranges::any_of(known, [](const PlanOption& each) {
        return !checkpoints(each.trial) && !each.can_gain(kWorthATrace);
      });
      const bool beats_checkpointing = std::ranges::any_of(known, [](const PlanOption& each) {
        return !checkpoints(each.trial) && !each.can_gain(kLeastCostOfCheckpointing);
      });
      // NOLINTNEXTLINE(modernize-loop-convert): clang 14 cannot compile std::views::reverse.
      for (auto count = counts.rbegin(); count != counts.rend(); ++count) {
        if (!is_settled || goal.names_counts) open.push_back(count->first);
      }
      for (const int64_t count : open) {
        if (!counts.contains(count)) continue;
        std::vector<const Trial*> some = counts.at(count);
        if (beats_checkpointing && !goal.names_counts && count != counts.rbegin()->first) {
          std::erase_if(some, [](const Trial* each) { return checkpoints(*each); });
        }
        if (const Trial* next = untraced_among(some, splits)) return trial_to_trace(*next);
      }
    }
  }
  return std::nullopt;
}

std::vector<PlanOption> PlanOptions::fastest(const std::string& gpu) const {
  std::vector<PlanOption> options;
  for (const auto& [count, candidates] : targets_.at(gpu).candidates) {
    if (auto option = fastest_of(candidates)) options.push_back(std::move(*option));
  }
  return options;
}

std::optional<PlanOption> PlanOptions::closest(const std::string& gpu) const {
  std::optional<PlanOption> closest;
  Bytes least{UINT64_MAX};
  for (const auto& [count, candidates] : targets_.at(gpu).candidates) {
    for (const Trial* candidate : candidates) {
      auto option = adapted(*candidate);
      const TrainingPoint point(candidate->parameters);
      const int64_t batch = point.batch.value_or(1);
      if (!option || !option->trace.forecast || option->trace.forecast->needed(batch) >= least)
        continue;
      least = option->trace.forecast->needed(batch);
      const int64_t share = global_batch_ / point.replicas();
      option->trial = with_batch(*candidate, batch);
      option->trial.parameters.set("accumulate", std::to_string(share / batch));
      closest = std::move(option);
    }
  }
  return closest;
}

Attempt PlanOptions::obstacle(const std::string& gpu) const {
  for (const auto& [count, candidates] : targets_.at(gpu).candidates) {
    for (const Trial* candidate : candidates) {
      const Attempt* trace = trace_of(*candidate);
      if (trace == nullptr) continue;
      if (trace->outcome != Outcome::ok) {
        return {.trial = *candidate, .outcome = trace->outcome, .reason = trace->reason};
      }
      const auto untimed =
          std::ranges::find(trace->warnings, NoticeCode::no_predicted_time, &Notice::code);
      if (untimed != trace->warnings.end()) {
        return {.trial = *candidate, .outcome = Outcome::unsupported, .reason = *untimed};
      }
    }
  }
  const Trial& first = *std::ranges::find(
      suite_->trials, gpu, [](const Trial& each) { return each.parameters.get("gpu"); });
  if (!targets_.at(gpu).candidates.empty()) {
    return {.trial = *targets_.at(gpu).candidates.rbegin()->second.front(),
            .outcome = Outcome::predicted_out_of_memory,
            .reason = {NoticeCode::too_large,
                       "its share of the weights and of the optimizer's state alone is too large"}};
  }
  Notice reason = first.reason;
  if (first.verdict == Outcome::planned) {
    reason = {
        NoticeCode::global_batch,
        fmt::format("the global batch of {} is no multiple of devices x batch", global_batch_),
        "give a --global-batch that is, or leave out --devices and --batch"};
  }
  return {.trial = first, .outcome = Outcome::unsupported, .reason = reason};
}

}  // namespace trainmark
