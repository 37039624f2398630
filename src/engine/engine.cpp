#include "engine/engine.h"

#include <algorithm>
#include <deque>

#include "agent/replay.h"
#include "core/failure.h"
#include "os/clock.h"
#include "os/signals.h"

namespace trainmark {
namespace {

/// Very short attempts are indexed together, as a transaction costs more than they do.
constexpr Seconds kIndexPeriod{0.2};

}  // namespace

bool run_jobs(Store& store, const RunFolder& folder, const RunPlan& plan, Launcher& launcher,
              Progress& progress) {
  watch_signals();
  std::deque<const Job*> waiting;
  for (const Job& job : plan.jobs) {
    if (folder.job(job.id).findings()) continue;
    waiting.push_back(&job);
    progress.expect(job.id, expected_attempts(plan.suite, job));
  }
  store.index(folder);
  launcher.open(folder, plan);

  bool whole = true;
  size_t running = 0;
  std::vector<Attempt> unindexed;
  Stopwatch since_index;
  while ((running > 0 || !waiting.empty()) && interruption() == 0) {
    for (; !waiting.empty() && launcher.free_slots() > 0; ++running) {
      launcher.submit(*waiting.front());
      waiting.pop_front();
    }
    for (Event& event : launcher.wait()) {
      progress.observe(event);
      if (event.attempt) unindexed.push_back(std::move(*event.attempt));
      if (event.kind == Event::Kind::ended) {
        --running;
        whole = whole && event.text.empty();
      }
    }
    if (!unindexed.empty() && since_index.elapsed() > kIndexPeriod) {
      store.index(folder, std::exchange(unindexed, {}));
      since_index = Stopwatch();
    }
    progress.draw();
  }
  progress.clear();
  if (interruption() != 0) launcher.cancel();
  store.index(folder);
  return whole;
}

void reopen_losses(const RunFolder& folder, const RunPlan& plan) {
  for (const Job& planned : plan.jobs) {
    const JobFolder job = folder.job(planned.id);
    const bool lacks_results = job.set_damage_aside();
    // An older release may have ended a search where today's would go on.
    const bool may_differ =
        plan.suite.traits().predicts || std::ranges::any_of(planned.trials, [&](size_t trial) {
          return searches_batch(plan.suite.trials[trial]);
        });
    if (job.findings() && (lacks_results || !may_differ) &&
        replay(plan.suite, planned, job)->propose()) {
      job.reopen();
    }
  }
}

size_t reopen_failures(const RunFolder& folder, const RunPlan& plan) {
  size_t count = 0;
  for (const Job& planned : plan.jobs) {
    const JobFolder job = folder.job(planned.id);
    for (const Attempt& attempt : job.finished_attempts()) {
      if (!is_worth_retrying(plan.suite, attempt)) continue;
      job.reopen();  // First, so that a kill between the two leaves the job open.
      JobFolder::set_aside(attempt);
      ++count;
    }
  }
  return count;
}

}  // namespace trainmark
