#include "plan/search/finals.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.h"
#include "training/point.h"

namespace trainmark {
namespace {

constexpr size_t kMostRoundsOfAttempts = 6;
/// A further match is for sizes that scouting found since, or that a new leader has put in doubt.
constexpr size_t kMostMatches = 8;
constexpr size_t kUsualRoundsOfMatches = 6;

}  // namespace

bool are_matches_spent(const Settings& settings, Seconds time, size_t rounds, Seconds usual) {
  if (settings.trial_budget) return time >= *settings.trial_budget;
  if (settings.steps) return std::cmp_greater_equal(rounds, *settings.steps);
  return time >= usual && rounds >= kUsualRoundsOfMatches;
}

Finals::Finals(const Suite& suite, const Trial& search, const BatchSizes& sizes,
               const BatchCurve& curve)
    : settings_(suite.settings),
      search_(search),
      sizes_(sizes),
      curve_(curve),
      most_rounds_(std::max(kMostRoundsOfAttempts, suite.repeats_of(search))) {}

void Finals::observe(const Attempt& attempt) {
  if (attempt.action != Action::match) return;
  match_failed_ = attempt.outcome != Outcome::ok;
  matches_ += match_failed_ ? 0 : 1;
  in_matches_ += attempt.seconds;
}

bool Finals::allows_match(const Rivals& field) const {
  if (!search_.is_model() || match_failed_) return false;
  const TrainingPoint point(search_.parameters);
  const Layout layout = point.layout.value_or(Layout());
  // On a CPU each size has a process, as a shared heap would spare the small ones their page
  // faults.
  if (curve_.on_cpu() && layout.name() == "none") {
    std::vector<const Metrics*> alone;
    for (const Rival batch : field) alone.push_back(&curve_.points().at(batch).metrics);
    return fit_side_by_side(alone);
  }
  // These are built for one size.
  return !point.compiles && layout.pipeline == 0 && !layout.is_deepspeed();
}

bool Finals::is_in_round() const {
  const Rivals& field = curve_.turns().under_way();
  return !field.empty() &&
         std::ranges::all_of(field, [&](Rival batch) { return curve_.points().at(batch).runs(); });
}

std::optional<Proposal> Finals::next() const {
  const std::optional<Standings>& standings = curve_.standings();
  const Turns& turns = curve_.turns();
  const auto turn_among = [&](const Rivals& field) {
    return proposal_of_turn(Action::measure, sizes_.trial_at(turns.next(field)), field);
  };
  if (is_in_round()) return turn_among(turns.under_way());
  if (!standings || standings->open.empty()) return std::nullopt;

  const Rivals field = standings->field();
  if (allows_match(field)) {
    const bool all_have_met = std::ranges::all_of(standings->open, [&](Rival batch) {
      return turns.surest_ratio(batch, standings->choice).rounds > 0;
    });
    const bool is_spent = all_have_met && are_matches_spent(settings_, in_matches_,
                                                            turns.rounds().size(), kUsualFinals);
    if (is_spent || matches_ >= kMostMatches) return std::nullopt;
    Proposal match = proposal_of_turn(Action::match, sizes_.trial_at(field.back()), field);
    for (const Rival batch : field) match.field.push_back(sizes_.trial_at(batch));
    match.earlier_rounds = turns.rounds();
    match.earlier_time = in_matches_;
    return match;
  }
  const auto rounds_of = [&](Rival batch) { return turns.ratio(batch, standings->choice).rounds; };
  const size_t fewest = rounds_of(std::ranges::min(standings->open, {}, rounds_of));
  const bool is_spent = fewest >= most_rounds_ || turns.rounds().size() >= 2 * most_rounds_;
  return is_spent ? std::nullopt : std::optional(turn_among(field));
}

std::string Finals::remedy(const Standings& standings) const {
  const size_t rounds = curve_.turns().rounds().size();
  const size_t needed = std::max(standings.rounds_to_settle, rounds + 1);
  if (matches_ == 0 || match_failed_) {
    return fmt::format("--repeat {}", std::max(needed, most_rounds_ + 2));
  }
  const double factor = static_cast<double>(needed) / static_cast<double>(rounds);
  return fmt::format("--trial-budget {:.0f}s",
                     10 * std::ceil(std::max(factor, 2.0) * in_matches_.count() / 10));
}

void Finals::conclude(Finding& finding) const {
  const std::optional<Standings>& standings = curve_.standings();
  finding.certain = standings && standings->open.empty();
  if (!standings) return;
  finding.batch = standings->choice;
  finding.ties = standings->ties;
  if (!standings->open.empty()) finding.remedy = remedy(*standings);
  for (const BatchPoint* point : curve_.running()) {
    if (point->batch == standings->choice ||
        curve_.turns().ratio(point->batch, standings->choice).rounds == 0) {
      continue;
    }
    finding.contrasts.push_back(contrast_of(curve_.turns(), point->batch, standings->choice));
  }
}

}  // namespace trainmark
