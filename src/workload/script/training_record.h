#pragma once

#include <deque>
#include <map>

#include "workload/script/learning.h"
#include "workload/script/observed_step.h"

namespace trainmark {

/// What a script did besides its steps, in seconds.
struct Interludes {
  double compiling = 0;
  double first_compiling = 0;  ///< The part of it that lies within the start-up.
  double evaluation = 0;
  double saving = 0;
  /// Steps after the first that compiled for training, with their time in the compiler.
  size_t recompiles = 0;
  double recompiling = 0;
  bool in_every_step = false;  ///< Evaluation or saving had to be subtracted.
};

/// Joins the reports of one training's ranks, and picks the steps that can be measured. No I/O.
///
/// A step that also compiled, evaluated or saved is left out whole, since what surrounds those
/// cannot be seen. Only where they come in every step is their time subtracted.
class TrainingRecord {
 public:
  explicit TrainingRecord(std::optional<double> until_loss = std::nullopt)
      : learning_(until_loss) {}

  /// False if another process has that rank, so that this one belongs to another training.
  bool add(const std::string& process, const ScriptFacts& facts);
  void add(const std::string& process, const RankStep& step);

  /// The next step that every rank has reported and that can be measured.
  [[nodiscard]] std::optional<JointStep> next();

  /// Waits no longer for ranks that have not reported.
  void do_without_missing_ranks() { waits_for_all_ = false; }

  /// The lowest rank's. They are there once `ranks_seen` is above 0.
  [[nodiscard]] const ScriptFacts& facts() const { return ranks_.begin()->second.facts; }
  [[nodiscard]] int64_t ranks_seen() const { return std::ssize(ranks_); }
  [[nodiscard]] bool lacks_ranks() const { return !ranks_.empty() && ranks_seen() < facts().ranks; }
  [[nodiscard]] bool has(const std::string& process) const { return rank_of_.contains(process); }
  /// The number of the last step that any rank has reported.
  [[nodiscard]] int64_t newest() const { return newest_; }
  [[nodiscard]] const Interludes& interludes() const { return interludes_; }
  [[nodiscard]] const Learning& learning() const { return learning_; }
  /// Of the fullest rank, in any step.
  [[nodiscard]] std::optional<double> peak() const { return peak_; }
  [[nodiscard]] std::optional<double> reserved() const { return reserved_; }

 private:
  struct Rank {
    ScriptFacts facts;
    std::deque<RankStep> steps;
  };

  bool can_be_measured(JointStep& joint);

  std::map<std::string, int64_t> rank_of_;
  std::map<int64_t, Rank> ranks_;
  bool waits_for_all_ = true;
  int64_t newest_ = 0;
  size_t interrupted_in_a_row_ = 0;
  Interludes interludes_;
  Learning learning_;
  std::optional<double> peak_;
  std::optional<double> reserved_;
};

/// The step at which all ranks can still halt together, if a step takes so many seconds.
[[nodiscard]] int64_t step_to_halt_at(const TrainingRecord& record, double step);

}  // namespace trainmark
