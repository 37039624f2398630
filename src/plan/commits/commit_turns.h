#pragma once

#include <set>

#include "plan/task.h"

namespace trainmark {

/// Two commits, by their places in the suite.
struct CommitPair {
  Rival older = 0;
  Rival newer = 0;
};

/// Measures pairs of a suite's commits in turns, one round at a time.
///
/// A round of a plain command is an attempt of each. A profiled script first runs alone, to show
/// that it works and how much memory it takes, and then each round is a match of two new processes.
/// Many turns in one match cannot tell what new processes would do, so a match counts once.
///
/// A match's ratio leaves out its wildest turns, which are mostly a neighbour's doing. But a commit
/// that stalls now and then has wild turns of its own. Where match after match shows that, all
/// turns count.
class CommitTurns {
 public:
  /// The suite must outlive it, and have commits.
  explicit CommitTurns(const Suite& suite);

  void observe(const Attempt& attempt);
  /// The next attempt of a round of these two.
  [[nodiscard]] Proposal next(CommitPair pair) const;
  /// Another attempt alone, while the two differ in memory and too few attempts show it.
  [[nodiscard]] std::optional<Proposal> confirm_memory(CommitPair pair) const;

  /// Whether it does not build or run, or gives no speed that can be held against the others.
  [[nodiscard]] bool is_broken(Rival commit) const;
  [[nodiscard]] const Turns& turns() const { return sees_stalls() ? whole_turns_ : turns_; }
  [[nodiscard]] double threshold() const { return suite_.commits()->least_change(); }
  [[nodiscard]] PairedRatio ratio(CommitPair pair) const;

  /// Whether the pair has had the rounds of --repeat, or can have no more.
  [[nodiscard]] bool may_conclude(CommitPair pair) const;
  /// Whether the pair should get no further round, though its answer is not known.
  [[nodiscard]] bool is_hopeless(CommitPair pair) const;
  [[nodiscard]] bool is_out_of_time() const;

  /// About the newer of the two. `stop` is the verdict.
  [[nodiscard]] Finding finding(CommitPair pair, std::string stop) const;

 private:
  struct Record {
    size_t ok = 0;
    size_t failed = 0;
    Metrics metrics;  ///< Of its last `ok` attempt.
  };

  void observe_match(const Attempt& attempt);
  [[nodiscard]] bool sees_stalls() const { return !stalling_.empty(); }
  [[nodiscard]] const Record& record_of(Rival commit) const { return records_.at(commit); }

  const Suite& suite_;
  std::vector<Record> records_;
  std::optional<Metric> compared_;  ///< The first that any commit gave.
  Turns turns_;
  Turns whole_turns_;  ///< The same rounds, with no turn of a match left out.
  Turns stalls_;       ///< The speed that those turns add or take, for each match.
  std::set<Rivals> stalling_;
  bool holds_matches_;
  Seconds spent_{};
};

}  // namespace trainmark
