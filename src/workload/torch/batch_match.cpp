#include "workload/torch/batch_match.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/json.h"
#include "base/text.h"
#include "plan/search/batch_sizes.h"
#include "stats/summary.h"
#include "stats/turns.h"
#include "training/point.h"

namespace trainmark {
namespace {

/// Seconds of steps. A step of this length hardly feels the cold caches that a turn begins with.
constexpr double kTurnOfABatch = 0.08;
constexpr size_t kWarmupSteps = 2;
constexpr size_t kFewestRoundsOfBatches = 3;
constexpr size_t kUsualRoundsOfBatches = 6;
constexpr Seconds kUsualFinals{10};

class BatchMatch {
 public:
  BatchMatch(const AttemptContext& context, const Attempt& attempt)
      : context_(context), all_(attempt.rivals), field_(all_) {
    const BatchSizes sizes(context.suite.trials.at(attempt.trial.origin), context.suite.settings);
    for (const Rival batch : all_) points_.try_emplace(batch, sizes.trial_at(batch).parameters);
  }

  [[nodiscard]] Json rivals() const {
    Json rivals = Json::array();
    for (const auto& [batch, point] : points_) {
      rivals.push_back({{"batch", batch}, {"accumulate", point.accumulate}});
    }
    return rivals;
  }

  [[nodiscard]] Json next_order() const {
    if (field_.size() < 2) return {{"op", "leave"}};
    return {{"op", "step"}, {"rival", std::ranges::find(all_, turns_.next(field_)) - all_.begin()}};
  }

  void add_step(const Json& event) {
    const Rival batch = turns_.next(field_);
    const TrainingPoint& point = points_.at(batch);
    const double seconds = std::ranges::max(event.at("seconds").get<std::vector<double>>());
    spent_ += Seconds(seconds);
    const bool is_sound = field_or(event, "updated", true) &&
                          (point.infers || !field_or<Json>(event, "loss").is_null());
    if (!is_sound) {
      if (++unsound_ > kMostUnsound) field_.clear();
      return;
    }
    const int64_t warmup = context_.suite.settings.warmup.value_or(kWarmupSteps);
    if (steps_of_[batch]++ < warmup) return;
    // On a GPU the first step of a turn may also have to rearrange the allocator's cache.
    const bool is_cold =
        !std::exchange(has_begun_, true) && (point.on_gpu() || seconds < kTurnOfABatch);
    if (is_cold) return;
    turn_.push_back(seconds);
    if (std::reduce(turn_.begin(), turn_.end()) < kTurnOfABatch / 2) return;
    turns_.add(field_, batch, point.samples_per_step() / median(turn_));
    turn_.clear();
    has_begun_ = false;
    if (turns_.under_way().empty()) end_round();
  }

  [[nodiscard]] const std::vector<RoundOfTurns>& rounds() const { return turns_.rounds(); }

 private:
  static constexpr size_t kMostUnsound = 50;

  void end_round() {
    const Settings& settings = context_.suite.settings;
    const size_t rounds = turns_.rounds().size();
    context_.progress.status(fmt::format("round {}, {}", rounds, plural(field_.size(), "size")));
    if (rounds < kFewestRoundsOfBatches) return;
    const std::map<Rival, double> levels = turns_.levels(all_);
    const Rival leader =
        std::ranges::max_element(levels, {}, [](const auto& entry) { return entry.second; })->first;
    field_ = turns_.standings(all_, leader, settings.tolerance).field();

    const bool is_spent = settings.trial_budget ? spent_ >= *settings.trial_budget
                          : settings.steps
                              ? std::cmp_greater_equal(rounds, *settings.steps)
                              : spent_ >= kUsualFinals && rounds >= kUsualRoundsOfBatches;
    if (is_spent || spent_ >= context_.proposal.budget.value_or(Seconds::max())) field_.clear();
  }

  const AttemptContext& context_;
  Rivals all_;
  Rivals field_;
  std::map<Rival, TrainingPoint> points_;
  std::map<Rival, int64_t> steps_of_;
  Turns turns_;
  std::vector<double> turn_;
  bool has_begun_ = false;  ///< The turn has had a step.
  size_t unsound_ = 0;      ///< Steps without an update, or without a finite loss.
  Seconds spent_{};
};

}  // namespace

void match_batches(WorkerClient& worker, const AttemptContext& context, Attempt& attempt) {
  BatchMatch match(context, attempt);
  Json request = trial_request("measure", context.suite, attempt.trial);
  request["rivals"] = match.rivals();
  const auto listener = [&](const Json& event) -> Json {
    if (event.at("event") == "step") match.add_step(event);
    return match.next_order();
  };
  worker.ask(request, listener, attempt);
  if (attempt.outcome != Outcome::ok) return;
  if (match.rounds().size() < kFewestRoundsOfBatches) {
    return attempt.fail(
        {Outcome::diverged, {NoticeCode::not_finite, "the loss did not stay finite"}});
  }
  attempt.rounds = match.rounds();
}

}  // namespace trainmark
