#include "plan/search/contest.h"

#include <numeric>

namespace trainmark {
namespace {

/// So far behind another search that the choice among its own close rivals does not matter.
constexpr double kOutOfReach = 0.2;
constexpr size_t kAttemptsAcrossSearches = 3;

}  // namespace

Contest::Contest(const Suite& suite, const std::vector<size_t>& origins, Budget& budget)
    : winners_(origins.size()) {
  for (const size_t origin : origins) {
    remaining_.push_back(searches_.emplace_back(suite, origin, budget).remaining());
  }
}

std::optional<Task::Turn> Contest::next() const {
  for (const BatchSearch& search : searches_) {
    if (auto proposal = search.scout()) return Turn{0, std::move(*proposal)};
  }
  for (const BatchSearch& search : searches_) {
    if (is_out_of_reach(search)) continue;
    // In the second round, so that no finals spend the budget of another cell's first look.
    if (auto proposal = search.take_turn()) return Turn{1, std::move(*proposal)};
  }
  // The winner with the fewest attempts goes next, which interleaves them.
  std::optional<Turn> turn;
  for (const BatchSearch& search : searches_) {
    for (const BatchPoint* point : unconfirmed_of(search)) {
      const size_t round = point->scores.size();
      if (turn && turn->round <= round) continue;
      if (auto proposal = search.measure_again(*point)) turn = Turn{round, std::move(*proposal)};
    }
  }
  return turn;
}

const BatchPoint* Contest::best_winner_but(const BatchSearch& left_out) const {
  const BatchPoint* best = nullptr;
  for (size_t i = 0; i < searches_.size(); ++i) {
    if (&searches_[i] == &left_out || winners_[i] == nullptr) continue;
    if (best == nullptr || winners_[i]->score > best->score) best = winners_[i];
  }
  return best;
}

bool Contest::is_out_of_reach(const BatchSearch& search) const {
  const BatchPoint* own = search.curve().winner();
  const BatchPoint* other = best_winner_but(search);
  return own != nullptr && other != nullptr && lead(other->score, own->score) > kOutOfReach;
}

std::vector<const BatchPoint*> Contest::unconfirmed_of(const BatchSearch& search) const {
  std::vector<const BatchPoint*> points = search.unconfirmed();
  const BatchPoint* own = search.curve().winner();
  const BatchPoint* other = best_winner_but(search);
  if (own == nullptr || other == nullptr) return points;
  const bool close = search.curve().is_close(*other, *own) && search.curve().is_close(*own, *other);
  if (close && own->scores.size() < kAttemptsAcrossSearches) points.push_back(own);
  return points;
}

void Contest::observe(const Attempt& attempt) {
  for (size_t i = 0; i < searches_.size(); ++i) {
    if (searches_[i].origin() != attempt.trial.origin) continue;
    searches_[i].observe(attempt);
    winners_[i] = searches_[i].curve().winner();
    remaining_[i] = searches_[i].remaining();
  }
}

size_t Contest::remaining() const {
  return next() ? std::accumulate(remaining_.begin(), remaining_.end(), size_t{0}) : 0;
}

std::vector<Finding> Contest::findings() const {
  std::vector<Finding> found;
  for (const BatchSearch& search : searches_) {
    std::optional<Finding> finding = search.finding();
    if (!finding) continue;
    if (is_out_of_reach(search)) finding->remedy.clear();
    found.push_back(std::move(*finding));
  }
  return found;
}

}  // namespace trainmark
