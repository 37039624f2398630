#include "launch/job_record.h"

#include <algorithm>

#include "agent/replay.h"
#include "os/clock.h"

namespace trainmark {
namespace {

std::vector<std::string> names_after(const JobFolder& folder, size_t earlier) {
  std::vector<std::string> names = folder.attempt_names();
  names.erase(names.begin(), names.begin() + static_cast<long>(std::min(earlier, names.size())));
  return names;
}

}  // namespace

JobRecord::JobRecord(const Suite& suite, const Job& job, JobFolder folder)
    : suite_(suite), job_(job), folder_(std::move(folder)) {
  static_cast<void>(news());
}

std::vector<Attempt> JobRecord::news() {
  std::vector<Attempt> attempts;
  for (const std::string& name : folder_.attempt_names()) {
    if (seen_.contains(name)) continue;
    // An agent that is told to stop does not know why, so `record` may yet correct it.
    std::optional<Attempt> attempt = folder_.read_attempt(name);
    if (!attempt || attempt->outcome == Outcome::cancelled) continue;
    seen_.insert(name);
    attempts.push_back(std::move(*attempt));
  }
  return attempts;
}

bool JobRecord::is_complete() const {
  return folder_.findings() && !replay(suite_, job_, folder_)->propose();
}

bool JobRecord::has_measured(size_t earlier) const {
  return std::ranges::any_of(names_after(folder_, earlier), [&](const std::string& name) {
    const std::optional<Attempt> attempt = folder_.read_attempt(name);
    return attempt && attempt->action == Action::measure && attempt->outcome != Outcome::cancelled;
  });
}

bool JobRecord::has_set_aside(size_t earlier) const {
  return std::ranges::any_of(names_after(folder_, earlier),
                             [&](const std::string& name) { return folder_.was_set_aside(name); });
}

void JobRecord::store(Attempt attempt, const JobEnd& ending, const Path& folder) {
  attempt.outcome = ending.outcome;
  attempt.reason = ending.reason;
  if (attempt.started == 0) attempt.started = unix_now();
  attempt.folder = folder.empty() ? folder_.begin_attempt() : folder;
  JobFolder::record(attempt);
}

void JobRecord::record(const JobEnd& ending, size_t earlier) {
  const std::optional<Proposal> next = replay(suite_, job_, folder_)->propose();
  if (!next) return;
  if (const std::vector<std::string> names = names_after(folder_, earlier); !names.empty()) {
    const std::optional<Attempt> last = folder_.read_attempt(names.back());
    // Otherwise the end came between two attempts, and is the fault of neither.
    if (!last || last->outcome == Outcome::cancelled) {
      store(last.value_or(next->attempt), ending, folder_.path() / names.back());
    }
    return;
  }
  std::set<size_t> touched;
  for (const Attempt& attempt : folder_.finished_attempts()) {
    const bool counts = attempt.outcome != Outcome::cancelled || ending.outcome == attempt.outcome;
    if (is_result(attempt.action) && counts) touched.insert(attempt.trial.origin);
  }
  for (const size_t origin : job_.trials) {
    const Trial& trial = suite_.trials[origin];
    // A search that goes on later would keep this as a row of its own.
    const bool lingers = ending.outcome == Outcome::cancelled && searches_batch(trial);
    if (trial.verdict == Outcome::planned && !touched.contains(origin) && !lingers) {
      store({.trial = trial, .action = Action::record}, ending, {});
    }
  }
}

bool JobRecord::try_to_conclude() {
  const std::unique_ptr<Planner> planner = replay(suite_, job_, folder_);
  while (const std::optional<Proposal> next = planner->propose()) {
    const Attempt& verdict = next->attempt;
    if (verdict.action != Action::record) {
      folder_.reopen();
      return false;
    }
    store(verdict, {verdict.outcome, verdict.reason}, {});
    planner->observe(verdict);
  }
  folder_.conclude(planner->findings());
  return true;
}

}  // namespace trainmark
