#include "plan/commits/bisection.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "base/text.h"
#include "plan/commits/commit_turns.h"

namespace trainmark {
namespace {

/// No round counts for more than odds of e to this power, as it may have been disturbed.
constexpr double kMostEvidence = 3;
constexpr double kLeastNoise = 0.002;
/// The hunt (step 2 of the header) may begin on weak evidence that the ends differ, since a culprit
/// must be shown to be slower than its parent anyway.
constexpr double kTailOfASuspicion = 0.1;
/// Rounds against the parent are needed in the end anyway, so they begin below an even chance.
constexpr double kChanceOfASuspect = 0.3;
/// The smallest slowdown that the hunt looks for, as a multiple of the threshold. A first estimate
/// of the change may be far too small.
constexpr double kLeastStep = 1.6;
/// The chance of a false alarm against the parent. It may be this high because the rounds of the
/// hunt already point at that commit.
constexpr double kTailOfAConviction = 0.01;
/// Until the ends are known to differ, they get one more round after every so many of the hunt.
constexpr size_t kRoundsForOneOfTheEnds = 10;
constexpr size_t kMostAcquitted = 4;
constexpr size_t kMostRoundsForAHalving = 25;

class Bisection : public Planner {
 public:
  explicit Bisection(const Suite& suite)
      : suite_(suite), commits_(suite), ends_{0, std::ssize(suite.trials) - 1}, wanted_(ends_) {}

  std::optional<Proposal> propose() override {
    return wanted_ ? std::optional(commits_.next(*wanted_)) : std::nullopt;
  }

  void observe(const Attempt& attempt) override {
    commits_.observe(attempt);
    if (wanted_) wanted_ = next_pair();
  }

  [[nodiscard]] size_t remaining() const override {
    if (!wanted_) return 0;
    const size_t made = rounds_of_hunt();
    return 2 * (std::max(made + 1, 2 * halvings() + 8) - made);
  }

  [[nodiscard]] std::vector<Finding> findings() const override { return findings_; }

 private:
  using Chances = std::map<Rival, double>;

  [[nodiscard]] size_t halvings() const {
    return std::bit_width(static_cast<uint64_t>(ends_.newer - ends_.older));
  }

  /// The rounds of commits between the ends, without those of the two ends against each other.
  [[nodiscard]] size_t rounds_of_hunt() const {
    const auto is_within = [&](const RoundOfTurns& round) {
      return round.begin()->first >= ends_.older;
    };
    return std::ranges::count_if(commits_.turns().rounds(), is_within) -
           commits_.ratio(ends_).rounds;
  }

  std::optional<CommitPair> conclude(const char* stop, std::string note = {}) {
    findings_.push_back(commits_.finding(ends_, stop));
    findings_.back().note = std::move(note);
    return std::nullopt;
  }

  std::optional<CommitPair> next_pair() {
    if (ends_.older == ends_.newer) return std::nullopt;
    if (commits_.is_broken(ends_.older) || commits_.is_broken(ends_.newer)) {
      return conclude("failure");
    }
    const PairedRatio whole = commits_.ratio(ends_);
    const double threshold = commits_.threshold();
    if (!commits_.may_conclude(ends_)) return ends_;
    is_slower_ = is_slower_ || whole.is_slower(threshold);
    if (is_slower_) return hunt();
    if (!findings_.empty() && whole.inverse().is_slower(threshold, kTailOfAConviction)) {
      return conclude("faster",
                      "a later commit won speed back, so the culprit may be mended and another be "
                      "to blame now: bisect again from a later good commit");
    }
    if (whole.is_not_slower(threshold)) return conclude("same");
    if (commits_.is_hopeless(ends_)) return conclude("unclear");
    const bool is_suspect = whole.is_slower(threshold, kTailOfASuspicion);
    const bool is_due =
        rounds_of_hunt() + 2 * kRoundsForOneOfTheEnds >= kRoundsForOneOfTheEnds * whole.rounds;
    return is_suspect && !is_due ? hunt() : ends_;
  }

  std::optional<CommitPair> hunt() {
    const Chances chances = weigh();
    if (chances.empty() || acquitted_.size() >= kMostAcquitted) {
      if (!is_slower_) return ends_;
      conclude("unclear", "no single commit is slower than its parent by the threshold");
      findings_.back().remedy.clear();
      return std::nullopt;
    }
    const auto& [suspect, chance] =
        *std::ranges::max_element(chances, {}, [](const auto& entry) { return entry.second; });
    const CommitPair direct{last_running_before(suspect), suspect};
    if (commits_.may_conclude(direct)) {
      if (commits_.ratio(direct).is_slower(commits_.threshold(), kTailOfAConviction))
        return convict(direct);
      if (commits_.ratio(direct).is_not_slower(commits_.threshold())) {
        acquitted_.insert(suspect);
        return hunt();
      }
    }
    if (commits_.is_hopeless(direct) ||
        rounds_of_hunt() >= kMostRoundsForAHalving * (halvings() + 1)) {
      conclude("unclear", fmt::format("the likeliest commit is {}, but it could not be shown",
                                      suite_.trials.at(suspect).name));
      findings_.back().remedy = commits_.finding(direct, "unclear").remedy;
      return std::nullopt;
    }
    return chance >= kChanceOfASuspect ? direct : CommitPair{ends_.older, middle_of(chances)};
  }

  std::optional<CommitPair> convict(CommitPair pair) {
    Finding& finding = findings_.emplace_back(commits_.finding(pair, "slower"));
    for (Rival commit = pair.older + 1; commit < pair.newer; ++commit) {
      finding.ties.push_back(commit);
    }
    ends_.older = pair.newer;
    is_slower_ = false;
    acquitted_.clear();
    return next_pair();
  }

  [[nodiscard]] Rival last_running_before(Rival commit) const {
    do {
      --commit;
    } while (commits_.is_broken(commit));
    return commit;
  }

  [[nodiscard]] static Rival middle_of(const Chances& chances) {
    double below = 0;
    Rival middle = chances.begin()->first;
    for (const auto& [commit, chance] : chances) {
      if (below + chance / 2 > 0.5) break;
      below += chance;
      middle = commit;
    }
    return middle;
  }

  /// The logarithm of the odds, for each commit after the good one, that it is the first slow one.
  [[nodiscard]] std::vector<double> evidence() const {
    const double noise = std::max(commits_.turns().noise(), kLeastNoise);
    // The whole change may be several steps, so it looks for the first that it can see.
    const double step =
        std::min(std::max(-commits_.ratio(ends_).log, kLeastStep * commits_.threshold()),
                 2 * std::max(commits_.threshold(), noise));
    std::vector<double> odds(suite_.trials.size());
    for (const RoundOfTurns& round : commits_.turns().rounds()) {
      const auto& [older, before] = *round.begin();
      const auto& [newer, after] = *round.rbegin();
      if (older < ends_.older) continue;
      const double weight = step * (std::log(before / after) - step / 2) / (noise * noise);
      for (Rival commit = older + 1; commit <= newer; ++commit) {
        odds.at(commit) += std::clamp(weight, -kMostEvidence, kMostEvidence);
      }
    }
    return odds;
  }

  /// A commit that does not run hands its chance to the next that does.
  [[nodiscard]] Chances weigh() const {
    const std::vector<double> odds = evidence();
    const double most = *std::max_element(odds.begin() + ends_.older + 1, odds.end());
    Chances chances;
    double handed = 0;
    double total = 0;
    for (Rival commit = ends_.older + 1; commit <= ends_.newer; ++commit) {
      handed += std::exp(std::max(odds.at(commit) - most, -200.0));
      if (commits_.is_broken(commit)) continue;
      if (!acquitted_.contains(commit)) total += chances[commit] = handed;
      handed = 0;
    }
    for (auto& [commit, chance] : chances) chance /= total;
    return chances;
  }

  const Suite& suite_;
  CommitTurns commits_;
  CommitPair ends_;  ///< Of the part of the history that is still to be explained.
  std::optional<CommitPair> wanted_;
  bool is_slower_ = false;  ///< Whether that part is known to hold a slowdown.
  std::set<Rival> acquitted_;
  std::vector<Finding> findings_;
};

}  // namespace

std::unique_ptr<Planner> make_bisection(const Suite& suite) {
  return std::make_unique<Bisection>(suite);
}

}  // namespace trainmark
