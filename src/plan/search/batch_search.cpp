#include "plan/search/batch_search.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/text.h"

namespace trainmark {
namespace {

/// Noise between processes limits what one attempt can tell, so many short ones beat few long ones.
constexpr Seconds kScoutingTime{0.25};
constexpr double kScoutingTolerance = 2;  // Times the user's.
constexpr Seconds kFinalTime{0.6};
constexpr Seconds kLongestFinalSteps{30};
constexpr double kFinalSteps = 8;

/// A size that should gain this much, and did not, gets a second attempt.
constexpr double kSureGain = 0.05;

constexpr size_t kMostRivals = 3;
constexpr size_t kMostAttemptsOfASize = 6;
constexpr size_t kUsualSizes = 6;

/// A search of few sizes has few rivals and is meant to be quick.
size_t most_rematches(size_t sizes) { return sizes <= 5 ? 2 : 3 * (sizes - 4); }

}  // namespace

BatchSearch::BatchSearch(const Suite& suite, size_t origin, Budget& budget)
    : settings_(suite.settings),
      search_(suite.trials[origin]),
      is_model_(suite.workloads[search_.workload].model() != nullptr),
      repeats_(repeats_of(suite, search_)),
      budget_(budget),
      sizes_(search_, settings_),
      curve_(settings_.tolerance, settings_.max_latency),
      limits_{sizes_.largest(), sizes_.largest(), runs_on_cpu(search_)} {}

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
    limits_.on_cpu = runs_on_cpu(search_);
  } else if (searches_batch(attempt.trial)) {
    closed_ = true;
  } else {
    curve_.add(attempt);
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
  if (closed_) return std::nullopt;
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
  if (is_model_ && !begun_) return proposal_to(Action::predict, sizes_.trial_at(1));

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
  if (const BatchPoint* best = curve_.leader()) proposal.rival = best->score();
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
  const Seconds steps = std::min(kLongestFinalSteps, kFinalSteps * Seconds(point.step.value_or(0)));
  const Seconds time = std::max({kFinalTime, steps, 2 * start_up_});
  if (is_model_ && !asks_precision) proposal.budget = time;

  const Seconds cost =
      point.cost + (is_model_ ? settings_.trial_budget.value_or(time) : Seconds(0));
  return cost <= budget_.left() ? std::optional(proposal) : std::nullopt;
}

bool BatchSearch::is_confirmed(const BatchPoint& point) const {
  return point.whole >= repeats_ && (point.precise || !is_model_ || settings_.steps);
}

/// The strongest first.
std::vector<const BatchPoint*> BatchSearch::close_rivals() const {
  const BatchPoint* best = curve_.leader();
  std::vector<const BatchPoint*> rivals = curve_.running();
  std::erase_if(rivals, [&](const BatchPoint* point) {
    return point == best || !curve_.is_close(*best, *point);
  });
  std::stable_sort(rivals.begin(), rivals.end(), [](const BatchPoint* a, const BatchPoint* b) {
    return a->score() > b->score();
  });
  rivals.resize(std::min(rivals.size(), kMostRivals));
  return rivals;
}

/// On a CPU a few steps of a new process can all be slow, while its heap grows or a neighbour
/// works.
const BatchPoint* BatchSearch::underrated() const {
  if (!limits_.on_cpu || settings_.steps) return nullptr;
  const BatchPoint* best = curve_.leader();
  for (const BatchPoint* point : curve_.running()) {
    if (point->batch > best->batch && curve_.amortised_gain(*best, point->batch) > kSureGain) {
      return point->attempts == 1 ? point : nullptr;
    }
  }
  return nullptr;
}

std::vector<const BatchPoint*> BatchSearch::finalists(bool contested) const {
  const BatchPoint* winner = curve_.winner();
  if (closed_ || winner == nullptr) return {};
  std::vector<const BatchPoint*> wanted;
  std::vector<const BatchPoint*> field =
      contested ? close_rivals() : std::vector<const BatchPoint*>{};
  if (!field.empty()) field.insert(field.begin(), curve_.leader());

  size_t rematches = 0;
  for (const BatchPoint* point : curve_.running()) rematches += point->scores.size() - 1;
  const auto is_vague = [&](const BatchPoint* point) {
    return curve_.error_between(*field.front(), *point) > curve_.resolution();
  };
  // On a machine so noisy that all rematches together could not tell the tolerance, they are a tie.
  const bool can_tell =
      curve_.noise() * std::sqrt(2.0 / kMostAttemptsOfASize) <= settings_.tolerance ||
      settings_.tolerance < Settings{}.tolerance;
  const bool undecided = can_tell && rematches < most_rematches(curve_.sizes_tried()) &&
                         std::any_of(field.begin(), field.end(), is_vague);
  for (const BatchPoint* point : field) {
    const bool rematch = undecided && point->scores.size() < kMostAttemptsOfASize;
    if (rematch || point->whole < repeats_) wanted.push_back(point);
  }
  if (const BatchPoint* next = contested ? underrated() : nullptr) wanted.push_back(next);
  if (!is_confirmed(*winner)) wanted.push_back(winner);
  return wanted;
}

size_t BatchSearch::remaining() const {
  if (closed_ || search_.verdict != Outcome::planned) return 0;
  if (!scout()) {
    size_t attempts = 0;
    for (const BatchPoint* point : finalists(true)) {
      attempts += point->whole < repeats_ ? repeats_ - point->whole : 1;
    }
    return attempts;
  }
  const size_t sizes = std::min<size_t>(
      kUsualSizes, std::bit_width(static_cast<uint64_t>(std::max<int64_t>(1, limits_.possible))));
  return sizes - std::min(sizes - 1, curve_.sizes_tried()) + repeats_;
}

std::optional<Finding> BatchSearch::finding() const {
  if (curve_.points().empty()) return std::nullopt;
  Finding finding{.origin = search_.origin};
  const BatchPoint* winner = curve_.winner();
  if (winner != nullptr && winner->whole > 0) {
    finding.batch = winner->batch;
    for (const BatchPoint* tie : curve_.ties()) {
      if (tie != winner) finding.ties.push_back(tie->batch);
    }
  }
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
