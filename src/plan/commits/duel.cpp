#include "plan/commits/duel.h"

#include <algorithm>
#include <array>

#include "plan/commits/commit_turns.h"

namespace trainmark {
namespace {

/// Every round is another chance of a false alarm, so this is divided by their number.
constexpr double kTailOfAnAlarm = 0.006;

class Duel : public Planner {
 public:
  explicit Duel(const Suite& suite) : suite_(suite), commits_(suite) {}

  std::optional<Proposal> propose() override {
    if (verdict().empty()) return commits_.next(kBoth);
    // Even if one commit is broken the other runs once, to tell "fixed" and "broke" from "both
    // fail".
    for (const Trial& trial : suite_.trials) {
      if (!tried_.at(trial.origin)) return proposal_to(Action::measure, trial);
    }
    return verdict() == "failure" ? std::nullopt : commits_.confirm_memory(kBoth);
  }

  void observe(const Attempt& attempt) override {
    tried_.at(attempt.trial.origin) = true;
    commits_.observe(attempt);
  }

  [[nodiscard]] size_t remaining() const override { return verdict().empty() ? 2 : 0; }

  [[nodiscard]] std::vector<Finding> findings() const override {
    return {commits_.finding(kBoth, verdict())};
  }

 private:
  static constexpr CommitPair kBoth{0, 1};

  /// Empty while it needs another round.
  [[nodiscard]] std::string verdict() const {
    if (commits_.is_broken(kBoth.older) || commits_.is_broken(kBoth.newer)) return "failure";
    if (!commits_.may_conclude(kBoth)) return "";
    const PairedRatio ratio = commits_.ratio(kBoth);
    const double threshold = commits_.threshold();
    const double tail = kTailOfAnAlarm / static_cast<double>(std::max<size_t>(ratio.rounds, 1));
    if (ratio.is_slower(threshold, tail)) return "slower";
    if (ratio.inverse().is_slower(threshold, tail)) return "faster";
    if (ratio.is_not_slower(threshold) && ratio.inverse().is_not_slower(threshold)) return "same";
    return commits_.is_hopeless(kBoth) ? "unclear" : "";
  }

  const Suite& suite_;
  CommitTurns commits_;
  std::array<bool, 2> tried_{};
};

}  // namespace

std::unique_ptr<Planner> make_duel(const Suite& suite) { return std::make_unique<Duel>(suite); }

}  // namespace trainmark
