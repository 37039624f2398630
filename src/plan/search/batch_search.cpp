#include "plan/search/batch_search.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "training/point.h"

namespace trainmark {
namespace {

/// Noise between processes limits what one attempt can tell, so many short ones beat few long ones.
constexpr Seconds kScoutingTime{0.25};
constexpr double kScoutingTolerance = 2;  // Times the user's.
constexpr Seconds kFinalTime{0.6};
constexpr Seconds kLongestFinalSteps{30};
constexpr double kFinalSteps = 8;

constexpr size_t kUsualSizes = 6;

}  // namespace

BatchSearch::BatchSearch(const Suite& suite, size_t origin, Budget& budget)
    : settings_(suite.settings),
      search_(suite.trials[origin]),
      is_model_(suite.workloads[search_.workload].model() != nullptr),
      repeats_(suite.repeats_of(search_)),
      budget_(budget),
      sizes_(search_, settings_),
      curve_(settings_, runs_on_cpu(search_)),
      finals_(suite, search_, sizes_, curve_),
      limits_{sizes_.largest(), sizes_.largest()} {}

void BatchSearch::observe(const Attempt& attempt) {
  if (!begun_ && search_.verdict == Outcome::planned) {
    share_ = budget_.share();
    budget_.begin_search();
  }
  begun_ = true;
  budget_.spend(attempt.seconds);
  share_ -= attempt.seconds;

  if (attempt.action == Action::predict) {
    const auto& forecast = attempt.forecast;
    if (attempt.outcome != Outcome::ok || !forecast || forecast->capacity.count == 0) return;
    forecast_ = forecast;
    limits_ = batch_limits(*forecast, sizes_);
  } else if (searches_batch(attempt.trial)) {
    closed_ = true;
  } else {
    curve_.add(attempt);
    finals_.observe(attempt);
    if (attempt.steps.empty()) return;
    start_up_ =
        attempt.seconds - Seconds(std::accumulate(attempt.steps.begin(), attempt.steps.end(), 0.0));
  }
}

std::optional<int64_t> BatchSearch::wanted_size() const {
  // A GPU is idle at small sizes, while a CPU is often at its best there and slow at large ones.
  const bool starts_high = forecast_ && !runs_on_cpu(search_);
  const auto high =
      static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(limits_.expected / 8)));
  const int64_t first = std::max<int64_t>(1, starts_high ? sizes_.at_most(high) : 1);
  return next_size(curve_, sizes_, limits_, first);
}

std::optional<Proposal> BatchSearch::scout() const {
  if (closed_ || finals_.is_in_round()) return std::nullopt;
  if (!sizes_.problem().empty()) {
    return proposal_to_record(search_, Outcome::unsupported,
                              {NoticeCode::global_batch, sizes_.problem(),
                               "choose a multiple of the number of replicas"});
  }
  if (curve_.points().empty() && budget_.left() <= Seconds(0)) {
    return proposal_to_record(
        search_, Outcome::skipped,
        {NoticeCode::budget_spent, "earlier searches spent all of --budget", "raise --budget"});
  }
  if (is_model_ && !begun_ && !TrainingPoint(search_.parameters).is_exported()) {
    return proposal_to(Action::predict, sizes_.trial_at(1));
  }

  const std::optional<int64_t> batch = wanted_size();
  if (!batch) return std::nullopt;
  if (*batch > limits_.possible) return record_too_large(*batch);
  return affords(*batch) ? std::optional(measure_first(*batch)) : std::nullopt;
}

/// A larger size is taken to cost more by as much as the last did.
bool BatchSearch::affords(int64_t batch) const {
  if (curve_.points().empty()) return true;
  Seconds cost = curve_.points().begin()->second.cost;
  double growth = 1;
  for (const BatchPoint* point : curve_.running()) {
    if (point->batch > batch) break;
    const double most = static_cast<double>(batch) / static_cast<double>(point->batch);
    growth = cost > Seconds(0) ? std::clamp(point->cost / cost, 1.0, most) : 1;
    cost = point->cost;
  }
  return cost * growth <= std::min(share_, budget_.left());
}

Proposal BatchSearch::measure_first(int64_t batch) const {
  Proposal proposal = proposal_to(Action::measure, sizes_.trial_at(batch));
  if (!is_model_) return proposal;
  proposal.tolerance = kScoutingTolerance * settings_.tolerance;
  // Where starting takes long, measuring for as long costs little more.
  const Seconds time = std::max(kScoutingTime, start_up_);
  proposal.budget = std::min(time, settings_.trial_budget.value_or(time));
  if (const BatchPoint* best = curve_.leader()) proposal.rival = best->score;
  return proposal;
}

Proposal BatchSearch::record_too_large(int64_t batch) const {
  const Forecast forecast = forecast_.value_or(Forecast{});
  return proposal_to_record(
      sizes_.trial_at(batch), Outcome::predicted_out_of_memory,
      {NoticeCode::too_large,
       fmt::format("it would need about {} of {}", format_bytes(forecast.needed(batch).value()),
                   format_bytes(forecast.capacity.value())),
       batch == 1 ? "`trainmark fit` names the smallest change that would fit" : ""});
}

std::optional<Proposal> BatchSearch::measure_again(const BatchPoint& point) const {
  Proposal proposal = proposal_to(Action::measure, sizes_.trial_at(point.batch));
  const bool asks_precision = settings_.trial_budget || settings_.tolerance < Settings{}.tolerance;
  const Seconds step(value_of(point.metrics, "step_seconds").value_or(0));
  const Seconds steps = std::min(kLongestFinalSteps, kFinalSteps * step);
  const Seconds time = std::max({kFinalTime, steps, 2 * start_up_});
  if (is_model_ && !asks_precision) proposal.budget = time;

  const Seconds cost =
      point.cost + (is_model_ ? settings_.trial_budget.value_or(time) : Seconds(0));
  return cost <= budget_.left() ? std::optional(proposal) : std::nullopt;
}

std::optional<Proposal> BatchSearch::take_turn() const {
  std::optional<Proposal> turn = closed_ ? std::nullopt : finals_.next();
  if (!turn) return std::nullopt;
  const BatchPoint& point = curve_.points().at(count_of(turn->attempt.trial.parameters, "batch"));
  const std::optional<Proposal> whole = measure_again(point);
  if (!whole) return std::nullopt;
  if (turn->attempt.action == Action::match) {
    if (settings_.budget) turn->budget = budget_.left() / 2;
  } else {
    turn->budget = whole->budget;
  }
  return turn;
}

std::vector<const BatchPoint*> BatchSearch::unconfirmed() const {
  const std::optional<Standings>& standings = curve_.standings();
  if (closed_ || !standings) return {};
  std::vector<const BatchPoint*> points{curve_.winner()};
  if (repeats_ > 1) {
    for (const Rival tie : standings->ties) points.push_back(&curve_.points().at(tie));
  }
  std::erase_if(points, [&](const BatchPoint* point) { return point->whole >= repeats_; });
  return points;
}

size_t BatchSearch::remaining() const {
  if (closed_ || search_.verdict != Outcome::planned) return 0;
  if (!scout()) {
    const std::optional<Proposal> turn = take_turn();
    size_t attempts =
        turn && turn->attempt.action != Action::match ? turn->attempt.rivals.size() : 0;
    for (const BatchPoint* point : unconfirmed()) attempts += repeats_ - point->whole;
    return attempts;
  }
  const size_t sizes = std::min<size_t>(
      kUsualSizes, std::bit_width(static_cast<uint64_t>(std::max<int64_t>(1, limits_.possible))));
  return sizes - std::min(sizes - 1, curve_.sizes_tried()) + repeats_;
}

std::optional<Finding> BatchSearch::finding() const {
  if (curve_.points().empty()) return std::nullopt;
  Finding finding{.origin = search_.origin};
  finals_.conclude(finding);
  if (finals_.next() && !take_turn()) finding.remedy = "a larger --budget";
  explain(finding);
  return finding;
}

void BatchSearch::explain(Finding& finding) const {
  const auto conclude = [&](std::string stop, std::string note) {
    finding.stop = std::move(stop);
    finding.note = std::move(note);
  };
  if (const std::optional<int64_t> untried = wanted_size()) {
    return scout() ? conclude("failure", "the run stopped before the search had ended")
                   : conclude("budget",
                              fmt::format("--budget ended the search before batch {}", *untried));
  }
  const std::vector<const BatchPoint*> running = curve_.running();
  const int64_t highest = running.empty() ? 0 : running.back()->batch;
  const auto above = curve_.points().upper_bound(highest);
  if (above == curve_.points().end()) {
    const bool bounded = highest == sizes_.largest() && curve_.leader() == running.back();
    return bounded ? conclude("max-batch", "the search stopped at " + sizes_.bound())
                   : conclude("plateau",
                              fmt::format("throughput had reached a plateau by batch {}", highest));
  }
  const BatchPoint& wall = above->second;
  if (wall.wall == Wall::memory) {
    return conclude("memory", fmt::format("batch {} {} out of memory", wall.batch,
                                          wall.tried ? "ran" : "is predicted to run"));
  }
  return wall.wall == Wall::latency
             ? conclude("latency", fmt::format("batch {} took {}", wall.batch, wall.reason.cause))
             : conclude("failure",
                        fmt::format("batch {} failed: {}", wall.batch, wall.reason.cause));
}

}  // namespace trainmark
