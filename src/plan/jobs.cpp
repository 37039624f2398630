#include "plan/jobs.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "plan/needs.h"
#include "plan/runtime_race.h"

namespace trainmark {
namespace {

/// Sets of trials, each known by its first.
class Groups {
 public:
  explicit Groups(std::vector<size_t> trials) : parent_(std::move(trials)) {}

  size_t first_of(size_t trial) {
    while (parent_[trial] != trial) trial = parent_[trial] = parent_[parent_[trial]];
    return trial;
  }

  void join(size_t one, size_t other) {
    one = first_of(one);
    other = first_of(other);
    parent_[std::max(one, other)] = std::min(one, other);
  }

 private:
  std::vector<size_t> parent_;
};

/// Searches and runtimes are compared within a job.
void join_rivals(const Suite& suite, const std::vector<size_t>& trials, Groups& groups) {
  const std::set<std::string> raced = cells_of_runtimes(suite, trials);
  std::unordered_map<std::string, size_t> first;
  for (size_t i = 0; i < suite.trials.size(); ++i) {
    const Trial& trial = suite.trials[i];
    if (!(searches_batch(trial) || raced.contains(trial.cell)) || trial.cell.empty()) continue;
    groups.join(first.try_emplace(trial.cell, i).first->second, i);
  }
}

void join_needs(const Suite& suite, const std::vector<size_t>& trials, Groups& groups) {
  std::vector<size_t> some_trial(suite.workloads.size());
  std::vector<bool> linked(suite.workloads.size());
  for (const size_t trial : trials) some_trial[suite.trials[trial].workload] = trial;
  for (const auto& [workload, needed] : needs_among(suite, trials)) {
    for (const size_t need : needed) {
      groups.join(some_trial[workload], some_trial[need]);
      linked[workload] = linked[need] = true;
    }
  }
  for (const size_t trial : trials) {
    const size_t workload = suite.trials[trial].workload;
    if (linked[workload]) groups.join(trial, some_trial[workload]);
  }
}

/// A trial that is only recorded or predicted occupies no more than the least.
int64_t devices_of(const Suite& suite, const Trial& trial) {
  const bool runs = trial.verdict == Outcome::planned && !suite.traits().predicts;
  return runs ? count_of(trial.parameters, "devices") : 1;
}

/// Gives each repeat of a trial that has a job to itself a job of its own.
void spread_repeats(const Suite& suite, std::vector<Job>& jobs) {
  std::vector<Job> spread = jobs;
  for (const Job& job : jobs) {
    const Trial& trial = suite.trials[job.trials.front()];
    const size_t repeats = suite.repeats_of(trial);
    const bool is_plain = trial.verdict == Outcome::planned && !searches_batch(trial);
    if (job.trials.size() > 1 || !is_plain || repeats == 1 || suite.traits().predicts) continue;
    if (spread.size() + repeats > kMostTrials) return;
    spread[job.id].repeat = 0;
    for (size_t repeat = 1; repeat < repeats; ++repeat) spread.emplace_back(job).repeat = repeat;
  }
  jobs = std::move(spread);
}

}  // namespace

size_t expected_attempts(const Suite& suite, const Job& job) {
  return job.repeat ? 1 : job.trials.size() * suite.settings.repeat;
}

void put_in_order(std::vector<Job>& jobs) {
  std::ranges::sort(jobs, {}, [](const Job& job) {
    return std::pair(job.repeat.value_or(0), job.trials.front());
  });
  for (size_t id = 0; id < jobs.size(); ++id) jobs[id].id = id;
}

std::vector<Job> make_jobs(const Suite& suite, Grain grain) {
  if (suite.traits().measures_commits) grain = Grain::whole;
  std::vector<size_t> trials(suite.trials.size());
  std::iota(trials.begin(), trials.end(), 0);
  Groups groups(trials);
  if (grain == Grain::fine) {
    join_rivals(suite, trials, groups);
    join_needs(suite, trials, groups);
  }

  std::vector<Job> jobs;
  std::vector<size_t> job_of(trials.size());
  for (const size_t trial : trials) {
    const size_t first = grain == Grain::fine ? groups.first_of(trial) : 0;
    if (first == trial) {
      job_of[trial] = jobs.size();
      jobs.push_back({.id = jobs.size()});
    }
    Job& job = jobs[job_of[first]];
    job.trials.push_back(trial);
    job.devices = std::max(job.devices, devices_of(suite, suite.trials[trial]));
  }
  if (grain == Grain::fine) spread_repeats(suite, jobs);
  put_in_order(jobs);
  return jobs;
}

}  // namespace trainmark
