#include "predict/script_fit_planner.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "predict/predicted_speed.h"
#include "predict/predicted_trial.h"
#include "predict/verdicts.h"

namespace trainmark {
namespace {

/// Batch norm refuses a batch of 1, and that batch is never padded.
constexpr int64_t kFirstBatch = 2;
/// Of the memory that is free between steps, the share that a first guess is to fill.
constexpr double kLikelyShare = 0.9;
/// For a script without a loader: if memory has not grown by this batch, {batch} has no effect.
constexpr int64_t kConclusiveBatch = 4096;
/// The search gives up after this many failures that are not for lack of memory.
constexpr int64_t kMostFaults = 4;

/// The emulations of one trial so far.
class Emulations {
 public:
  void add(const Attempt& attempt) {
    const int64_t batch = count_of(attempt.trial.parameters, "batch");
    attempts_.insert_or_assign(batch, attempt);
    std::vector<BatchVerdict> verdicts = std::move(forecast_.verdicts);
    std::erase_if(verdicts, [&](const BatchVerdict& each) { return each.batch == batch; });
    // A batch that fails in another way bounds the search too.
    verdicts.push_back(attempt.forecast ? attempt.forecast->verdicts.at(0) : BatchVerdict{batch});
    if (attempt.forecast && (verdicts.back().fits || !forecast_.is_emulated)) {
      forecast_ = *attempt.forecast;
    }
    forecast_.verdicts = std::move(verdicts);
  }

  [[nodiscard]] Attempt next(const Trial& trial, int64_t most, const Settings& settings) const {
    if (const auto batch = next_batch(trial, most)) {
      Attempt next{.trial = searches_batch(trial) ? with_batch(trial, *batch) : trial,
                   .action = Action::predict,
                   .forecast = forecast_};
      if (!fitting().empty()) next.warnings = answer().warnings;
      return next;
    }
    const Attempt& chosen = answer();
    Attempt record{.trial = chosen.trial,
                   .action = Action::record,
                   .outcome = chosen.outcome,
                   .reason = chosen.reason,
                   .warnings = chosen.warnings,
                   .settings = {{"logs", chosen.folder}},
                   .hardware = chosen.hardware};
    if (!chosen.forecast) return record;
    record.forecast = forecast_;
    judge_batch(forecast_, record);
    if (chosen.record) {
      add_predicted_speed(*chosen.record, settings, record);
    } else if (record.outcome == Outcome::ok &&
               std::ranges::count(record.warnings, NoticeCode::no_predicted_time, &Notice::code) ==
                   0) {
      record.warnings.push_back(
          {NoticeCode::no_predicted_time,
           "no time is predicted: that takes one more step, which did not run to its end"});
    }
    const Finding found = finding(trial.origin, most);
    const bool is_largest = searches_batch(trial) && found.stop == "memory";
    if (!is_largest)
      std::erase_if(record.metrics,
                    [](const Metric& each) { return each.name == "largest_batch"; });
    if (searches_batch(trial) && found.batch && is_among(found.stop, {"failure", "plateau"})) {
      record.warnings.push_back({NoticeCode::search_cut_short, found.note});
    }
    return record;
  }

  [[nodiscard]] Finding finding(size_t origin, int64_t most) const {
    if (!answer().forecast)
      return {.origin = origin, .stop = "failure", .note = answer().reason.cause};
    if (fitting().empty())
      return {.origin = origin, .stop = "memory", .note = "no batch is predicted to fit"};
    const int64_t batch = count_of(answer().trial.parameters, "batch");
    if (has_stopped_growing()) {
      return {
          origin,
          batch,
          {},
          "plateau",
          fmt::format("beyond {} the script's batches grow no more: its data may be too few, or it "
                      "may not use {{batch}}",
                      batch)};
    }
    if (batch >= most)
      return {origin, batch, {}, "max-batch", "no batch above --max-batch was tried"};
    const int64_t failing = smallest_failing_batch(forecast_);
    if (const auto above = attempts_.find(failing);
        above != attempts_.end() && !above->second.forecast) {
      return {origin,
              batch,
              {},
              "failure",
              fmt::format("a batch of {} fails, but not for want of memory: {}", failing,
                          above->second.reason.cause)};
    }
    return {
        origin, batch, {}, "memory", fmt::format("a batch of {} is predicted not to fit", failing)};
  }

 private:
  /// The largest first.
  [[nodiscard]] std::vector<BatchVerdict> fitting() const {
    std::vector<BatchVerdict> all = forecast_.verdicts;
    std::erase_if(all, [](const BatchVerdict& each) { return !each.fits; });
    std::ranges::sort(all, std::greater(), &BatchVerdict::batch);
    return all;
  }

  [[nodiscard]] bool has_stopped_growing() const {
    const std::vector<BatchVerdict> all = fitting();
    return all.size() > 1 && all[0].allocated.count <= all[1].allocated.count &&
           all[0].largest_input == all[1].largest_input &&
           (all[0].largest_input > 0 || all[0].batch >= kConclusiveBatch);
  }

  /// The attempt of the largest batch that fits, or else of the smallest.
  [[nodiscard]] const Attempt& answer() const {
    const std::vector<BatchVerdict> all = fitting();
    return all.empty() ? attempts_.begin()->second
                       : attempts_.at(all[has_stopped_growing() ? 1 : 0].batch);
  }

  [[nodiscard]] std::optional<int64_t> next_batch(const Trial& trial, int64_t most) const {
    if (attempts_.empty()) return std::min(kFirstBatch, most);
    if (!searches_batch(trial) || !answer().forecast || has_stopped_growing()) return std::nullopt;
    const auto is_fault = [](const auto& each) { return !each.second.forecast; };
    if (std::ranges::count_if(attempts_, is_fault) >= kMostFaults) return std::nullopt;
    std::optional<int64_t> batch = next_batch_to_emulate(forecast_);
    if (const BatchVerdict& first = forecast_.verdicts[0]; attempts_.size() == 1 && first.fits) {
      // All that a step adds is taken to grow with the batch. Gradients do not, so the guess is
      // low.
      const double room =
          forecast_.capacity.value() - forecast_.outside.value() - first.held.value();
      const double added =
          std::max(first.allocated.value() - first.held.value(), mebibytes(1).value());
      const double guess = kLikelyShare * static_cast<double>(first.batch) * room / added;
      batch = std::max(first.batch + 1, static_cast<int64_t>(guess));
    }
    if (!batch || attempts_.contains(std::min(*batch, most))) return std::nullopt;
    return std::min(*batch, most);
  }

  std::map<int64_t, Attempt> attempts_;
  Forecast forecast_;  ///< With the verdicts of all.
};

class ScriptFitPlanner final : public Planner {
 public:
  ScriptFitPlanner(const Suite& suite, const Job& job)
      : suite_(&suite), origins_(job.trials), most_(suite.settings.max_batch.value_or(INT64_MAX)) {}

  std::optional<Proposal> propose() override {
    for (const size_t origin : origins_) {
      if (recorded_.contains(origin)) continue;
      const Trial& trial = suite_->trials[origin];
      return Proposal{.attempt =
                          emulations_[origin].next(trial, most_, settings_for(*suite_, trial))};
    }
    return std::nullopt;
  }

  void observe(const Attempt& attempt) override {
    if (attempt.action == Action::predict) {
      emulations_[attempt.trial.origin].add(attempt);
    } else {
      recorded_.insert(attempt.trial.origin);
    }
  }

  [[nodiscard]] size_t remaining() const override { return origins_.size() - recorded_.size(); }

  [[nodiscard]] std::vector<Finding> findings() const override {
    std::vector<Finding> findings;
    for (const auto& [origin, emulations] : emulations_) {
      if (searches_batch(suite_->trials[origin]) && recorded_.contains(origin)) {
        findings.push_back(emulations.finding(origin, most_));
      }
    }
    return findings;
  }

 private:
  const Suite* suite_;
  std::vector<size_t> origins_;
  int64_t most_;
  std::set<size_t> recorded_;
  std::map<size_t, Emulations> emulations_;
};

}  // namespace

std::unique_ptr<Planner> make_script_fit_planner(const Suite& suite, const Job& job) {
  return std::make_unique<ScriptFitPlanner>(suite, job);
}

}  // namespace trainmark
