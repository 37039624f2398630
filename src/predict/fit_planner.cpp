#include "predict/fit_planner.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "core/metric_table.h"
#include "predict/remedy.h"
#include "training/device_table.h"

namespace trainmark {
namespace {

/// Equal for trials that one prediction serves.
std::string prediction_key(const Trial& trial) {
  Properties parameters = trial.parameters;
  parameters.erase("batch");
  return fmt::format("{} {}", trial.workload, parameters.key());
}

Metrics metrics_at(const Forecast& forecast, int64_t batch) {
  const PhaseForecast moment = forecast.fullest(batch);
  const double peak = forecast.peak(batch).value();
  const double state = moment.weight_bytes + moment.gradient_bytes + moment.optimizer_bytes;
  const double capacity = forecast.capacity.value();
  return {
      standard_metric("peak_memory_bytes", peak),
      standard_metric("weight_bytes", moment.weight_bytes),
      standard_metric("gradient_bytes", moment.gradient_bytes),
      standard_metric("optimizer_bytes", moment.optimizer_bytes),
      standard_metric("activation_bytes", peak - state),
      standard_metric("reserve_bytes", forecast.reserve(batch).value()),
      standard_metric("capacity_bytes", capacity),
      standard_metric("memory_headroom_bytes", capacity - forecast.needed(batch).value()),
      standard_metric("largest_batch", static_cast<double>(forecast.largest_batch())),
      standard_metric("parameter_count", static_cast<double>(forecast.parameter_count)),
      standard_metric("trainable_parameter_count",
                      static_cast<double>(forecast.trainable_parameter_count)),
  };
}

/// A GPU that is here needs no more: the worker refuses to trace what that one cannot run.
Target target_of_fit(const Settings& settings) {
  if (settings.gpu.empty()) return {};
  return {.gpu_has_bf16 = target_gpu(settings.gpu).has_bf16};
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
        finding.note = fmt::format("a batch of {} is predicted not to fit", batch + 1);
      }
      if (batch < prediction->forecast->largest_batch()) {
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
    const int64_t largest = forecast.largest_batch();
    return std::min(largest, suite_->settings.max_batch.value_or(largest));
  }

  [[nodiscard]] Attempt next_attempt(const Trial& trial) const {
    Attempt verdict{
        .trial = trial, .action = Action::record, .outcome = trial.verdict, .reason = trial.reason};
    if (trial.verdict != Outcome::planned) return verdict;
    const Attempt* prediction = prediction_of(trial);
    if (prediction == nullptr) return {.trial = trial, .action = Action::predict};

    verdict.outcome = prediction->outcome;
    verdict.reason = prediction->reason;
    verdict.warnings = prediction->warnings;
    verdict.hardware = prediction->hardware;
    verdict.forecast = prediction->forecast;
    if (!prediction->forecast) return verdict;

    const Forecast& forecast = *prediction->forecast;
    if (searches_batch(trial)) {
      verdict.trial = with_batch(trial, std::max<int64_t>(1, chosen_batch(forecast)));
    }
    const int64_t batch = count_of(verdict.trial.parameters, "batch");
    verdict.metrics = metrics_at(forecast, batch);
    if (forecast.fits(batch)) return verdict;

    verdict.outcome = Outcome::predicted_out_of_memory;
    verdict.reason = {NoticeCode::too_large,
                      fmt::format("needs {} with the reserve, and has {}",
                                  format_bytes(forecast.needed(batch).value()),
                                  format_bytes(forecast.capacity.value()))};
    if (forecast.fits(1)) {
      verdict.reason.hint = fmt::format("it fits with --batch {}", forecast.largest_batch());
      return verdict;
    }
    const Remedy remedy = find_remedy(trial, target_of_fit(suite_->settings), forecast,
                                      [this](const Trial& other) { return prediction_of(other); });
    if (remedy.to_predict) return {.trial = *remedy.to_predict, .action = Action::predict};
    verdict.reason.hint = remedy.advice;
    return verdict;
  }

  const Suite* suite_;
  std::vector<size_t> origins_;
  size_t next_ = 0;  ///< All before it are recorded.
  std::set<size_t> recorded_;
  std::map<std::string, Attempt> predictions_;
};

}  // namespace

std::unique_ptr<Planner> make_fit_planner(const Suite& suite, const Job& job) {
  return std::make_unique<FitPlanner>(suite, job);
}

}  // namespace trainmark
