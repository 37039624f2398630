#include "predict/fit_planner.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "predict/plan_planner.h"
#include "predict/predicted_speed.h"
#include "predict/predicted_trial.h"
#include "predict/remedy.h"
#include "predict/reserve.h"
#include "predict/script_fit_planner.h"
#include "predict/verdicts.h"
#include "training/device_table.h"
#include "training/point.h"

namespace trainmark {
namespace {

/// Equal for trials that one prediction serves.
std::string prediction_key(const Trial& trial) {
  Properties parameters = trial.parameters;
  parameters.erase("batch");
  return fmt::format("{} {}", trial.workload, parameters.key());
}

/// A trace's record serves all batches, and one from the emulator only its own.
std::string record_key(const Trial& trial) {
  const auto layout = TrainingPoint(trial.parameters).layout;
  const bool is_of_batch = layout && layout->is_deepspeed();
  return prediction_key(trial) + (is_of_batch ? trial.parameters.get("batch") : "");
}

/// Gives `attempt` what has been predicted so far.
void carry_over(const Attempt& so_far, Attempt& attempt) {
  attempt.warnings = so_far.warnings;
  attempt.hardware = so_far.hardware;
  attempt.forecast = so_far.forecast;
  for (const char* name : {"architecture", "inputs"}) {
    if (const auto value = so_far.settings.find(name)) attempt.settings.set(name, *value);
  }
}

/// Asks for the emulator's verdict on one batch, to be added to the forecast so far.
Attempt emulation_of(const Trial& trial, int64_t batch, const Attempt& so_far) {
  Attempt emulation{.trial = with_batch(trial, batch), .action = Action::predict};
  carry_over(so_far, emulation);
  return emulation;
}

/// What a remedy must respect. For this machine's own GPU that is nothing, since the worker refuses
/// to trace what the GPU cannot run.
Target target_of_fit(const Settings& settings) {
  if (settings.gpu.empty()) return {};
  const DeviceModel gpu = target_gpu(settings);
  return gpu.is_cpu ? Target() : Target{.gpu_has_bf16 = gpu.has_bf16};
}

class FitPlanner final : public Planner {
 public:
  FitPlanner(const Suite& suite, const Job& job) : suite_(&suite), origins_(job.trials) {}

  std::optional<Proposal> propose() override {
    while (next_ < origins_.size() && recorded_.contains(origins_[next_])) ++next_;
    if (next_ == origins_.size()) return std::nullopt;
    return Proposal{.attempt = next_attempt(suite_->trials[origins_[next_]])};
  }

  void observe(const Attempt& attempt) override {
    if (attempt.action == Action::predict) {
      predictions_.insert_or_assign(prediction_key(attempt.trial), attempt);
      if (attempt.record) records_.insert_or_assign(record_key(attempt.trial), *attempt.record);
    } else {
      recorded_.insert(attempt.trial.origin);
    }
  }

  [[nodiscard]] size_t remaining() const override { return origins_.size() - recorded_.size(); }

  [[nodiscard]] std::vector<Finding> findings() const override {
    std::vector<Finding> findings;
    for (const size_t origin : origins_) {
      const Trial& trial = suite_->trials[origin];
      const Attempt* prediction = prediction_of(trial);
      if (!searches_batch(trial) || prediction == nullptr || !prediction->forecast) continue;
      const int64_t batch = chosen_batch(*prediction->forecast);
      Finding finding{.origin = origin, .stop = "memory", .note = "no batch is predicted to fit"};
      if (batch > 0) {
        finding.batch = batch;
        finding.note = fmt::format("a batch of {} is predicted not to fit",
                                   smallest_failing_batch(*prediction->forecast));
      }
      if (batch < largest_fitting_batch(*prediction->forecast)) {
        finding.stop = "max-batch";
        finding.note = "a larger batch than --max-batch is predicted to fit";
      }
      findings.push_back(std::move(finding));
    }
    return findings;
  }

 private:
  [[nodiscard]] const Attempt* prediction_of(const Trial& trial) const {
    const auto found = predictions_.find(prediction_key(trial));
    return found == predictions_.end() ? nullptr : &found->second;
  }

  [[nodiscard]] int64_t chosen_batch(const Forecast& forecast) const {
    const int64_t largest = largest_fitting_batch(forecast);
    return std::min(largest, suite_->settings.max_batch.value_or(largest));
  }

  /// The next trace or emulation on the way to the trial's largest batch; nothing at the end.
  [[nodiscard]] std::optional<Attempt> next_prediction(const Trial& trial) const {
    const Attempt* prediction = prediction_of(trial);
    if (prediction == nullptr) return Attempt{.trial = trial, .action = Action::predict};
    const auto batch =
        prediction->forecast ? next_batch_to_emulate(*prediction->forecast) : std::nullopt;
    return batch ? std::optional(emulation_of(trial, *batch, *prediction)) : std::nullopt;
  }

  /// Adds a warning to `verdict` if expandable segments run a larger batch, or returns the
  /// emulation that is needed to tell.
  [[nodiscard]] std::optional<Attempt> try_expandable(Trial trial, Attempt prediction,
                                                      Attempt& verdict) const {
    if (!prediction.forecast || trial.parameters.get("allocator") != "default") return std::nullopt;
    Forecast& forecast = *prediction.forecast;
    const int64_t largest = largest_fitting_batch(forecast);
    const int64_t wanted = searches_batch(trial) ? smallest_failing_batch(forecast)
                                                 : count_of(trial.parameters, "batch");
    const bool is_allowed = wanted <= suite_->settings.max_batch.value_or(wanted);
    if (!is_allowed || exceeds_any_allocator(forecast, wanted)) return std::nullopt;

    trial.parameters.set("allocator", "expandable");
    trial.name += " with --allocator expandable";
    // The trace is the same for both.
    forecast.verdicts.clear();
    allow_for_allocator(forecast, "expandable");
    const Attempt* earlier = prediction_of(trial);
    const Attempt& expandable = earlier != nullptr ? *earlier : prediction;
    if (!expandable.forecast) return std::nullopt;
    if (const auto batch = next_batch_to_emulate(*expandable.forecast)) {
      return emulation_of(trial, *batch, expandable);
    }
    const int64_t larger = largest_fitting_batch(*expandable.forecast);
    if (larger > largest && larger >= wanted &&
        expandable.forecast->is_emulated == forecast.is_emulated) {
      verdict.warnings.push_back(
          {NoticeCode::expandable_helps,
           fmt::format("with --allocator expandable a batch of {} fits", larger)});
    }
    return std::nullopt;
  }

  [[nodiscard]] Attempt next_attempt(const Trial& trial) const {
    Attempt verdict{
        .trial = trial, .action = Action::record, .outcome = trial.verdict, .reason = trial.reason};
    if (trial.verdict != Outcome::planned) return verdict;
    if (auto next = next_prediction(trial)) return std::move(*next);

    const Attempt& prediction = *prediction_of(trial);
    verdict.outcome = prediction.outcome;
    verdict.reason = prediction.reason;
    carry_over(prediction, verdict);
    if (!prediction.forecast) return verdict;

    const Forecast& forecast = *prediction.forecast;
    if (searches_batch(trial)) {
      verdict.trial = with_batch(trial, std::max<int64_t>(1, chosen_batch(forecast)));
    }
    const int64_t batch = count_of(verdict.trial.parameters, "batch");
    if (needs_verdict(forecast, batch)) return emulation_of(trial, batch, prediction);
    judge_batch(forecast, verdict);
    const Settings settings = settings_for(*suite_, trial);
    if (const auto record = records_.find(record_key(verdict.trial)); record != records_.end()) {
      add_predicted_speed(record->second, settings, verdict);
    }
    if (searches_batch(trial) || verdict.outcome != Outcome::ok) {
      if (auto next = try_expandable(trial, prediction, verdict)) return std::move(*next);
    }
    if (verdict.outcome == Outcome::ok) return verdict;

    if (const int64_t largest = largest_fitting_batch(forecast); largest > 0) {
      verdict.reason.hint = fmt::format("it fits with --batch {}", largest);
      return verdict;
    }
    const Remedy remedy =
        find_remedy(trial, target_of_fit(settings), forecast, [this](const Trial& other) {
          return next_prediction(other) ? nullptr : prediction_of(other);
        });
    if (remedy.to_predict) return next_prediction(*remedy.to_predict).value_or(verdict);
    verdict.reason.hint = remedy.advice;
    return verdict;
  }

  const Suite* suite_;
  std::vector<size_t> origins_;
  size_t next_ = 0;  ///< All before it are recorded.
  std::set<size_t> recorded_;
  std::map<std::string, Attempt> predictions_;
  std::map<std::string, StepRecord> records_;
};

}  // namespace

std::unique_ptr<Planner> make_fit_planner(const Suite& suite, const Job& job) {
  if (suite.traits().ranks_plans) return make_plan_planner(suite);
  if (std::ranges::any_of(suite.trials, &Trial::is_script))
    return make_script_fit_planner(suite, job);
  return std::make_unique<FitPlanner>(suite, job);
}

}  // namespace trainmark
