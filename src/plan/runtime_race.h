#pragma once

#include <map>
#include <memory>
#include <set>

#include "plan/task.h"

namespace trainmark {

/// The cells in which these trials have several runtimes.
[[nodiscard]] std::set<std::string> cells_of_runtimes(const Suite& suite,
                                                      const std::vector<size_t>& origins);

/// Whether the attempt is a match of runtimes. Its trial then lists them all.
[[nodiscard]] bool is_match_of_runtimes(const Attempt& attempt);

/// Compares the runtimes of one cell. Each first runs alone, which checks its output and gives its
/// figures. Then those at the same batch, or each at the batch that its search chose, take turns of
/// a few steps. Where they cannot, whole attempts alternate.
class RuntimeRace : public Task {
 public:
  /// The suite must outlive it.
  RuntimeRace(const Suite& suite, std::vector<TaskOfTrials> parts);

  [[nodiscard]] std::optional<Turn> next() const override;
  void observe(const Attempt& attempt) override;
  [[nodiscard]] size_t remaining() const override;
  [[nodiscard]] std::vector<Finding> findings() const override;

 private:
  /// One runtime at one batch.
  struct Entrant {
    Trial trial;
    Metrics metrics;
    size_t attempts = 0;
    bool has_failed = false;
  };
  /// Those that take turns with each other, by their runtimes' places in the axis.
  using Heat = std::map<Rival, const Entrant*>;
  /// The origin and batch of the first entrant, and the runtimes.
  using HeatKey = std::tuple<size_t, int64_t, Rivals>;

  [[nodiscard]] std::vector<Finding> findings_of_parts() const;
  [[nodiscard]] std::vector<Heat> heats() const;
  [[nodiscard]] static HeatKey key_of(const Heat& heat);
  [[nodiscard]] std::optional<Proposal> next_in(const Heat& heat) const;

  const Suite& suite_;
  std::vector<TaskOfTrials> parts_;
  std::map<std::pair<size_t, int64_t>, Entrant> entrants_;  ///< By origin and batch.
  std::map<HeatKey, Turns> matches_;                        ///< A failed one has no rounds.
};

}  // namespace trainmark
