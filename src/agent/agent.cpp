#include "agent/agent.h"

#include <sys/prctl.h>

#include "agent/replay.h"
#include "analysis/document/redaction.h"
#include "base/text.h"
#include "os/lock.h"
#include "os/process_tree.h"
#include "os/signals.h"
#include "store/drift.h"

namespace trainmark {
Agent::Agent(const Placement& placement, Observer observer)
    : observer_(std::move(observer)),
      executor_(placement, {[this](const std::string& text) { tell(Event::Kind::status, text); },
                            [this](const std::string& text) { tell(Event::Kind::notice, text); }}) {
  // So that it survives `killall -9 trainmark`, to clean up.
  prctl(PR_SET_NAME, "trainmark-agent");
  watch_suspension();
  adopt_orphans();
}

Agent::~Agent() {
  worker_parent().stop();
  end_descendants({}, Seconds(0));
}

void Agent::tell(Event::Kind kind, std::string text) {
  observer_({.kind = kind, .job = job_, .text = std::move(text), .remaining = remaining_});
}

void Agent::run(const Suite& suite, const Job& job, JobFolder folder, bool echo) {
  job_ = job.id;
  echoes_ = echo;
  if (!std::exchange(knows_secrets_, true)) learn_secrets(suite);
  make_folder(folder.path());
  // The agent of a killed engine may still be writing its last attempt.
  const Descriptor lock = wait_for_lock(folder.lock_file());
  const auto drift = drift_warning(folder);
  const std::unique_ptr<Planner> planner = replay(suite, job, folder);

  while (const auto proposal = planner->propose()) {
    obey_suspension();
    throw_if_interrupted();
    remaining_ = planner->remaining();
    Attempt done = attempt(suite, *proposal, folder);
    if (drift && done.action == Action::measure) done.warnings.push_back(*drift);
    redact_notices(done);
    JobFolder::record(done);  // First, so that a crash below loses nothing.
    echo_.flush();
    if (done.outcome != Outcome::cancelled) planner->observe(done);
    observer_({Event::Kind::finished, job_, "", std::move(done), planner->remaining()});
  }
  Executor::clean_up(folder.path());
  folder.conclude(planner->findings());
}

Attempt Agent::attempt(const Suite& suite, const Proposal& proposal, JobFolder& folder) {
  for (int restarts = 0;; ++restarts) {
    Attempt attempt = proposal.attempt;
    attempt.folder = folder.begin_attempt();
    attempt.started = unix_now();
    if (attempt.action == Action::record) return attempt;

    const char* doing = attempt.action == Action::predict ? "predicting "
                        : attempt.action == Action::match ? "in turns with "
                                                          : "";
    tell(Event::Kind::started, doing + shown_name(attempt.trial));
    const Stopwatch clock;
    try {
      executor_.execute(suite, proposal, {echoes_ ? &echo_ : nullptr, restarts}, attempt);
      attempt.seconds = clock.elapsed();
      return attempt;
    } catch (const StartAgain& mishap) {
      end_descendants({}, Seconds(0));
      throw_if_interrupted();
      echo_.flush();
      tell(Event::Kind::notice, fmt::format("{}; the attempt starts again", mishap.what()));
    }
  }
}

}  // namespace trainmark
