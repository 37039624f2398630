#include "predict/plan_planner.h"

#include <algorithm>

#include "base/text.h"
#include "predict/plan_options.h"
#include "predict/predicted_trial.h"
#include "predict/verdicts.h"
#include "training/point.h"

namespace trainmark {
namespace {

constexpr double kSecondsAnHour = 3600;
/// A forecast below this share of the capacity needs no trace of its own.
constexpr double kClearlyWithin = 0.97;
/// A plan counts as equally cheap up to this multiple of the lowest cost.
constexpr double kAsCheap = 1.01;

class PlanPlanner final : public Planner {
 public:
  explicit PlanPlanner(const Suite& suite)
      : suite_(&suite), goal_(suite.settings.goal.value_or(Goal())), options_(suite) {}

  std::optional<Proposal> propose() override {
    if (answer_.empty()) {
      if (auto trial = options_.next_trace()) {
        return Proposal{.attempt = Attempt{.trial = std::move(*trial), .action = Action::predict}};
      }
      std::vector<PlanOption> shown = shortlist();
      for (const PlanOption& option : shown) {
        if (auto check = next_check(option)) return Proposal{.attempt = std::move(*check)};
      }
      answer_ = answer_from(std::move(shown));
    }
    if (stored_ >= answer_.size()) return std::nullopt;
    return Proposal{.attempt = answer_[stored_]};
  }

  void observe(const Attempt& attempt) override {
    if (attempt.action == Action::record) {
      ++stored_;
    } else if (searches_batch(attempt.trial)) {
      options_.add_trace(attempt);
    } else {
      checks_.insert_or_assign(attempt.trial.parameters.key(), attempt);
      const int64_t batch = count_of(attempt.trial.parameters, "batch");
      const bool is_open = attempt.forecast && needs_verdict(*attempt.forecast, batch);
      if (!is_open && !(attempt.forecast && is_predicted_to_fit(*attempt.forecast, batch))) {
        options_.rule_out(attempt.trial);
      }
    }
  }

  [[nodiscard]] size_t remaining() const override {
    return answer_.empty() ? static_cast<size_t>(goal_.plans) : answer_.size() - stored_;
  }

  [[nodiscard]] std::vector<Finding> findings() const override { return {}; }

 private:
  [[nodiscard]] double seconds_of(const PlanOption& option) const {
    return option.step * steps_of(*suite_, option.trial);
  }

  [[nodiscard]] std::optional<double> price_of(const Trial& trial) const {
    const auto found = goal_.prices.find(trial.parameters.get("gpu"));
    return found == goal_.prices.end() ? std::nullopt : std::optional(found->second);
  }

  /// Lower is better: the cheapest of those that are in time, and then the least late.
  [[nodiscard]] std::pair<bool, double> sort_key(const PlanOption& option) const {
    const double seconds = seconds_of(option);
    if (goal_.deadline && seconds > goal_.deadline->count()) return {true, seconds};
    return {false,
            seconds * static_cast<double>(option.devices()) * price_of(option.trial).value_or(1)};
  }

  /// For each GPU its best count, its fastest, and as many between them as there is room for.
  [[nodiscard]] std::vector<PlanOption> shortlist() const {
    const auto by_sort_key = [&](const PlanOption& option) { return sort_key(option); };
    const auto gpus = std::ssize(options_.gpus());
    const int64_t room = std::max<int64_t>(2, (goal_.plans + gpus - 1) / gpus);
    std::vector<PlanOption> shown;
    for (const std::string& gpu : options_.gpus()) {
      std::vector<PlanOption> all = options_.fastest(gpu);
      if (all.empty()) continue;
      // Fewer devices are easier to get, so they lead unless more are clearly cheaper.
      std::pair<bool, double> bar = sort_key(std::ranges::min(all, {}, by_sort_key));
      if (!bar.first) bar.second *= kAsCheap;
      const auto plainest = std::ranges::find_if(
          all, [&](const PlanOption& option) { return sort_key(option) <= bar; });
      std::iter_swap(all.begin(), plainest);
      // Then each must be faster than all that are cheaper.
      std::ranges::sort(std::span(all).subspan(1), {}, by_sort_key);
      std::vector<PlanOption> choices;
      for (PlanOption& option : all) {
        if (choices.empty() || option.step < choices.back().step)
          choices.push_back(std::move(option));
      }
      const int64_t count = std::min(room, std::ssize(choices));
      for (int64_t at = 0; at < count; ++at) {
        shown.push_back(choices[at * (std::ssize(choices) - 1) / std::max<int64_t>(count - 1, 1)]);
      }
    }
    return shown;
  }

  [[nodiscard]] const Attempt* check_of(const Trial& trial) const {
    const auto found = checks_.find(trial.parameters.key());
    return found == checks_.end() ? nullptr : &found->second;
  }

  /// What `fit` would do for this very trial: emulate it, or else trace it for the margin. The
  /// trace at hand is as good if it had several micro-batches too, and leaves room for padding.
  [[nodiscard]] std::optional<Attempt> next_check(const PlanOption& option) const {
    const Attempt* earlier = check_of(option.trial);
    const Attempt& so_far = earlier != nullptr ? *earlier : option.trace;
    Attempt check{.trial = option.trial, .action = Action::predict};
    if (!so_far.forecast || !so_far.forecast->is_emulated) {
      const TrainingPoint point(option.trial.parameters);
      const bool is_known =
          earlier != nullptr || (so_far.forecast && point.accumulate > 1 &&
                                 so_far.forecast->needed(point.batch.value_or(1)).value() <
                                     kClearlyWithin * so_far.forecast->capacity.value());
      return is_known ? std::nullopt : std::optional(check);
    }
    if (!so_far.forecast->verdicts.empty()) return std::nullopt;
    check.warnings = so_far.warnings;
    check.forecast = so_far.forecast;
    return check;
  }

  [[nodiscard]] Attempt judged(const PlanOption& option) const {
    const Attempt* check = check_of(option.trial);
    const Attempt& basis = check != nullptr ? *check : option.trace;
    Attempt plan{.trial = option.trial,
                 .action = Action::record,
                 .outcome = basis.forecast ? Outcome::ok : basis.outcome,
                 .reason = basis.reason,
                 .warnings = basis.warnings,
                 .hardware = option.trace.hardware};
    if (basis.forecast) judge_batch(*basis.forecast, plan);
    // The search for the largest batch was not made.
    std::erase_if(plan.metrics, [](const Metric& each) { return each.name == "largest_batch"; });
    if (plan.outcome == Outcome::ok && option.trace.record) add_totals(*option.trace.record, plan);
    return plan;
  }

  void add_totals(const StepRecord& record, Attempt& plan) const {
    const auto step = add_predicted_speed(record, settings_for(*suite_, plan.trial), plan);
    if (!step) {
      const Notice why = plan.warnings.back();
      plan.warnings.pop_back();
      return plan.fail({Outcome::unsupported, why});
    }
    const double steps = steps_of(*suite_, plan.trial);
    const auto devices = static_cast<double>(count_of(plan.trial.parameters, "devices"));
    const double hours = steps * devices / kSecondsAnHour;
    const std::optional<double> price = price_of(plan.trial);
    Metrics totals{step->duration("cost", price ? std::optional(*price * hours) : std::nullopt),
                   step->duration("device_hours", hours), step->duration("train_seconds", steps)};
    if (!price) std::swap(totals[0], totals[1]);  // The first is the one compared.
    plan.metrics.insert(plan.metrics.begin(), totals.begin(), totals.end());
    plan.settings.set("steps", fmt::format("{:.0f}", steps));
    if (!goal_.deadline || steps * step->slowest <= goal_.deadline->count()) return;
    const bool is_late = steps * step->time.seconds > goal_.deadline->count();
    plan.warnings.push_back(
        {NoticeCode::deadline, is_late ? "the predicted time misses the deadline"
                                       : "the slow end of the range misses the deadline"});
  }

  /// A GPU on which nothing fits still gets a row, which says what comes closest.
  [[nodiscard]] Attempt nothing_on(const std::string& gpu) const {
    const std::optional<PlanOption> closest = options_.closest(gpu);
    Attempt row = closest ? judged(*closest) : options_.obstacle(gpu);
    row.action = Action::record;
    row.hardware = gpu;
    if (row.outcome == Outcome::predicted_out_of_memory) {
      row.reason.hint =
          "allow more devices, or see what `trainmark fit` advises for these settings";
    }
    return row;
  }

  [[nodiscard]] std::vector<Attempt> answer_from(std::vector<PlanOption> shown) const {
    std::ranges::stable_sort(shown, {}, [&](const PlanOption& option) { return sort_key(option); });
    std::vector<Attempt> answer;
    for (const PlanOption& option : shown) {
      answer.push_back(judged(option));
      answer.back().settings.set("rank", std::to_string(answer.size()));
    }
    for (const std::string& gpu : options_.gpus()) {
      if (std::ranges::count(answer, gpu, &Attempt::hardware) == 0)
        answer.push_back(nothing_on(gpu));
    }
    return answer;
  }

  const Suite* suite_;
  Goal goal_;
  PlanOptions options_;
  std::map<std::string, Attempt> checks_;
  std::vector<Attempt> answer_;
  size_t stored_ = 0;
};

}  // namespace

std::unique_ptr<Planner> make_plan_planner(const Suite& suite) {
  return std::make_unique<PlanPlanner>(suite);
}

}  // namespace trainmark
