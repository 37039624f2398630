#include "workload/torch/model_match.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/json.h"
#include "base/text.h"
#include "plan/runtime_race.h"
#include "plan/search/finals.h"
#include "stats/summary.h"
#include "stats/turns.h"
#include "training/point.h"
#include "workload/torch/measuring.h"

namespace trainmark {
namespace {

/// Seconds of steps. A step of this length hardly feels the cold caches that a turn begins with.
constexpr double kTurnOfAModel = 0.08;
/// A match asks after every round whether a size is out, and so gives luck many chances.
constexpr double kTailOfAnEarlyEnd = kTailOfAChoice / 10;
constexpr size_t kWarmupSteps = 2;
constexpr size_t kFewestRoundsOfModels = 3;
constexpr size_t kFewestRoundsOfRuntimes = 6;
constexpr Seconds kUsualHeat{10};

class ModelMatch {
 public:
  ModelMatch(const AttemptContext& context, const Attempt& attempt)
      : context_(context),
        of_runtimes_(is_match_of_runtimes(attempt)),
        all_(attempt.rivals),
        field_(all_) {
    for (size_t at = 0; at < all_.size(); ++at) {
      points_.try_emplace(all_[at], context.proposal.field.at(at).parameters);
    }
    for (const RoundOfTurns& round : context.proposal.earlier_rounds) turns_.add(round);
  }

  [[nodiscard]] Json rivals() const {
    Json rivals = Json::array();
    for (const auto& [rival, point] : points_) {
      rivals.push_back(
          {{"batch", point.batch}, {"accumulate", point.accumulate}, {"runtime", point.runtime}});
    }
    return rivals;
  }

  [[nodiscard]] Json next_order() const {
    if (field_.size() < 2) return {{"op", "leave"}};
    return {{"op", "step"}, {"rival", std::ranges::find(all_, turns_.next(field_)) - all_.begin()}};
  }

  void add_step(const Json& event) {
    const Rival rival = turns_.next(field_);
    const TrainingPoint& point = points_.at(rival);
    const double seconds = std::ranges::max(event.at("seconds").get<std::vector<double>>());
    spent_ += Seconds(seconds);
    const bool is_sound = field_or(event, "updated", true) &&
                          (point.infers || !field_or<Json>(event, "loss").is_null());
    if (!is_sound) {
      if (++unsound_ > kMostUnsound) field_.clear();
      return;
    }
    const int64_t warmup = context_.suite.settings.warmup.value_or(kWarmupSteps);
    if (steps_of_[rival]++ < warmup) return;
    // On a GPU the first step of a turn may also have to rearrange the allocator's cache.
    const bool is_cold =
        !std::exchange(has_begun_, true) && (point.on_gpu() || seconds < kTurnOfAModel);
    if (is_cold) return;
    turn_.push_back(seconds);
    if (std::reduce(turn_.begin(), turn_.end()) < kTurnOfAModel / 2) return;
    turns_.add(field_, rival, point.samples_per_step() / median(turn_));
    turn_.clear();
    has_begun_ = false;
    if (turns_.under_way().empty()) end_round();
  }

  /// Those of this match.
  [[nodiscard]] std::vector<RoundOfTurns> rounds() const {
    return {turns_.rounds().begin() + std::ssize(context_.proposal.earlier_rounds),
            turns_.rounds().end()};
  }

 private:
  static constexpr size_t kMostUnsound = 50;

  void end_round() {
    const Proposal& proposal = context_.proposal;
    const size_t rounds = turns_.rounds().size();
    context_.progress.status(fmt::format("round {}, {}", rounds, plural(field_.size(), "rival")));
    if (rounds < proposal.earlier_rounds.size() + kFewestRoundsOfModels) return;
    field_ = of_runtimes_ ? all_while_unsettled() : sizes_in_doubt();
    if (are_matches_spent(context_.suite.settings, proposal.earlier_time + spent_, rounds,
                          of_runtimes_ ? kUsualHeat : kUsualFinals) ||
        spent_ >= proposal.budget.value_or(Seconds::max())) {
      field_.clear();
    }
  }

  /// Of sizes only the winner matters.
  [[nodiscard]] Rivals sizes_in_doubt() const {
    const std::map<Rival, double> levels = turns_.levels(all_);
    const Rival leader =
        std::ranges::max_element(levels, {}, [](const auto& entry) { return entry.second; })->first;
    return turns_.standings(all_, leader, context_.suite.settings.tolerance, kTailOfAnEarlyEnd)
        .field();
  }

  /// Of runtimes every ratio is an answer.
  [[nodiscard]] Rivals all_while_unsettled() const {
    const auto is_settled = [&](Rival rival) {
      const PairedRatio ratio = turns_.ratio(rival, all_.front());
      return ratio.rounds >= kFewestRoundsOfRuntimes &&
             ratio.reach(0.025) <= context_.suite.settings.tolerance;
    };
    return std::ranges::all_of(all_, is_settled) ? Rivals() : all_;
  }

  const AttemptContext& context_;
  bool of_runtimes_;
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

void match_models(WorkerClient& worker, const AttemptContext& context, Attempt& attempt) {
  ModelMatch match(context, attempt);
  Json request = measure_request(context, attempt.trial);
  request["rivals"] = match.rivals();
  const auto listener = [&](const Json& event) -> Json {
    if (event.at("event") == "step") match.add_step(event);
    return match.next_order();
  };
  worker.ask(request, listener, attempt);
  if (attempt.outcome != Outcome::ok) return;
  if (match.rounds().size() < kFewestRoundsOfModels) {
    return attempt.fail(
        {Outcome::diverged, {NoticeCode::not_finite, "the loss did not stay finite"}});
  }
  attempt.rounds = match.rounds();
}

}  // namespace trainmark
