#include "plan/schedule.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "base/text.h"
#include "plan/early_stop.h"
#include "plan/needs.h"
#include "plan/repeats.h"
#include "plan/runtime_race.h"
#include "plan/search/contest.h"

namespace trainmark {
namespace {

/// Gives a job's tasks their turns, round by round, so that repeats interleave. Tasks that need
/// others wait in a later stage.
class Schedule : public Planner {
 public:
  Schedule(const Suite& suite, const Job& job);

  std::optional<Proposal> propose() override;
  void observe(const Attempt& attempt) override;
  [[nodiscard]] size_t remaining() const override { return early_stop_.reason() ? 0 : remaining_; }
  [[nodiscard]] std::vector<Finding> findings() const override;

 private:
  struct Entry : TaskOfTrials {
    size_t remaining = 0;  ///< What the task last said.
  };

  /// What has become of one of the suite's trials.
  struct Progress {
    size_t entry = 0;
    bool touched = false;
    bool any_ok = false;
    bool all_ok = true;
  };

  void add_entry(size_t stage, TaskOfTrials part);
  [[nodiscard]] std::optional<Task::Turn> turn_of(const Entry& entry) const;
  [[nodiscard]] std::optional<Notice> reason_to_skip(size_t origin) const;
  [[nodiscard]] bool ended_ok(size_t origin) const;

  const Suite& suite_;
  Needs needs_;
  EarlyStop early_stop_;
  Budget budget_;
  std::vector<Entry> entries_;
  std::unordered_map<size_t, Progress> progress_;
  std::unordered_map<size_t, size_t> not_ok_;  ///< Trials of each workload.
  size_t remaining_ = 0;

  // How far `propose` has come. It only skips entries that have no turn, so keeping its place saves
  // time and never changes what it proposes.
  std::map<size_t, std::vector<size_t>> stages_;  ///< Entries that may be unfinished.
  std::vector<size_t> next_round_;
  size_t place_ = 0;
  size_t round_ = 0;
};

Schedule::Schedule(const Suite& suite, const Job& job)
    : suite_(suite),
      needs_(needs_among(suite, job.trials)),
      early_stop_(suite),
      budget_(suite, job) {
  const auto stages = stages_of(needs_);
  const auto contest_of = [&](const Trial& trial) {
    return std::tuple(stages.at(trial.workload), trial.cell, trial.cell.empty() ? trial.origin : 0);
  };
  std::map<std::tuple<size_t, std::string, size_t>, std::vector<size_t>> contests;
  for (const size_t origin : job.trials) {
    const Trial& trial = suite.trials[origin];
    if (searches_batch(trial)) contests[contest_of(trial)].push_back(origin);
  }
  const std::set<std::string> raced = cells_of_runtimes(suite, job.trials);
  std::map<std::pair<size_t, std::string>, std::vector<TaskOfTrials>> races;
  for (const size_t origin : job.trials) {
    const Trial& trial = suite.trials[origin];
    const size_t stage = stages.at(trial.workload);
    TaskOfTrials part;
    if (!searches_batch(trial)) {
      const size_t repeats = job.repeat ? 1 : suite.repeats_of(trial);
      part = {std::make_unique<Repeats>(trial, repeats), {origin}};
    } else if (const auto& origins = contests.at(contest_of(trial)); origins.front() == origin) {
      part = {std::make_unique<Contest>(suite, origins, budget_), origins};
    } else {
      continue;
    }
    if (raced.contains(trial.cell)) {
      races[{stage, trial.cell}].push_back(std::move(part));
    } else {
      add_entry(stage, std::move(part));
    }
  }
  for (auto& [place, parts] : races) {
    std::vector<size_t> origins;
    for (const TaskOfTrials& part : parts) {
      origins.insert(origins.end(), part.origins.begin(), part.origins.end());
    }
    add_entry(place.first, {std::make_unique<RuntimeRace>(suite, std::move(parts)), origins});
  }
}

void Schedule::add_entry(size_t stage, TaskOfTrials part) {
  for (const size_t origin : part.origins) {
    progress_[origin].entry = entries_.size();
    ++not_ok_[suite_.trials[origin].workload];
  }
  stages_[stage].push_back(entries_.size());
  const size_t remaining = part.task->remaining();
  remaining_ += remaining;
  entries_.push_back({std::move(part), remaining});
}

std::optional<Proposal> Schedule::propose() {
  while (!stages_.empty()) {
    std::vector<size_t>& open = stages_.begin()->second;
    for (; place_ < open.size(); ++place_) {
      std::optional<Task::Turn> turn = turn_of(entries_[open[place_]]);
      if (!turn) continue;
      if (turn->round <= round_) return std::move(turn->proposal);
      next_round_.push_back(open[place_]);
    }
    open = std::exchange(next_round_, {});
    place_ = 0;
    round_ = open.empty() ? 0 : round_ + 1;
    if (open.empty()) stages_.erase(stages_.begin());
  }
  return std::nullopt;
}

std::optional<Task::Turn> Schedule::turn_of(const Entry& entry) const {
  for (const size_t origin : entry.origins) {
    if (progress_.at(origin).touched) continue;
    const Trial& trial = suite_.trials[origin];
    if (trial.verdict != Outcome::planned) {
      return Task::Turn{0, proposal_to_record(trial, trial.verdict, trial.reason)};
    }
    if (const auto reason = reason_to_skip(origin)) {
      return Task::Turn{0, proposal_to_record(trial, Outcome::skipped, *reason)};
    }
  }
  return early_stop_.reason() ? std::nullopt : entry.task->next();
}

std::optional<Notice> Schedule::reason_to_skip(size_t origin) const {
  for (const size_t need : needs_.at(suite_.trials[origin].workload)) {
    if (not_ok_.at(need) == 0) continue;
    return Notice{NoticeCode::need_failed, fmt::format("it needs \"{}\", which did not end ok",
                                                       suite_.workloads[need].name)};
  }
  return early_stop_.reason();
}

/// A search is expected to meet sizes that fail.
bool Schedule::ended_ok(size_t origin) const {
  const Progress& progress = progress_.at(origin);
  return progress.any_ok && (progress.all_ok || searches_batch(suite_.trials[origin]));
}

void Schedule::observe(const Attempt& attempt) {
  const size_t origin = attempt.trial.origin;
  const auto found = progress_.find(origin);
  if (found == progress_.end() || attempt.outcome == Outcome::cancelled) return;

  Progress& progress = found->second;
  if (is_result(attempt.action)) {
    size_t& not_ok = not_ok_[suite_.trials[origin].workload];
    not_ok += ended_ok(origin) ? 1 : 0;
    progress.touched = true;
    progress.any_ok |= attempt.outcome == Outcome::ok;
    progress.all_ok &= attempt.outcome == Outcome::ok;
    not_ok -= ended_ok(origin) ? 1 : 0;
  }
  early_stop_.observe(attempt);

  Entry& entry = entries_[progress.entry];
  entry.task->observe(attempt);
  remaining_ -= entry.remaining;
  entry.remaining = entry.task->remaining();
  remaining_ += entry.remaining;
}

std::vector<Finding> Schedule::findings() const {
  std::vector<Finding> all;
  for (const Entry& entry : entries_) {
    for (Finding& finding : entry.task->findings()) all.push_back(std::move(finding));
  }
  std::ranges::sort(all, {}, &Finding::origin);
  return all;
}

}  // namespace

std::unique_ptr<Planner> make_schedule(const Suite& suite, const Job& job) {
  return std::make_unique<Schedule>(suite, job);
}

}  // namespace trainmark
