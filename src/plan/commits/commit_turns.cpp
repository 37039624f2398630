#include "plan/commits/commit_turns.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.h"
#include "core/score.h"

namespace trainmark {
namespace {

constexpr size_t kMostRoundsOfAPair = 40;
/// After so many rounds the noise is known well enough to give up.
constexpr size_t kRoundsToJudgeNoise = 12;
/// One failure may be chance, such as a port that was taken.
constexpr size_t kFewestFailures = 2;
constexpr size_t kMostFailures = 3;
constexpr double kTailOfAStall = 0.025;
constexpr size_t kAttemptsForMemory = 3;

/// Two commits can run at once if they need not share an installation, and are on this machine.
bool can_hold_matches(const Suite& suite) {
  const std::optional<Observation>& observation = suite.workloads.front().command()->observation;
  return observation && !observation->until_loss && suite.commits()->install.empty() &&
         !suite.settings.launcher.is_remote();
}

/// A wall time holds what a new checkout pays only once, such as Python's compiling.
bool measures_wall_time(const Suite& suite) {
  const CommandWorkload& command = *suite.workloads.front().command();
  return !command.observation && command.metrics.rules.empty() && command.metrics.preset.empty();
}

}  // namespace

CommitTurns::CommitTurns(const Suite& suite)
    : suite_(suite), records_(suite.trials.size()), holds_matches_(can_hold_matches(suite)) {}

void CommitTurns::observe(const Attempt& attempt) {
  spent_ += attempt.seconds;
  if (attempt.action == Action::match) return observe_match(attempt);
  Record& record = records_.at(attempt.trial.origin);
  const double speed =
      attempt.outcome == Outcome::ok ? batch_score(attempt.metrics, attempt.trial).value_or(0) : 0;
  if (speed > 0 && !compared_) compared_ = attempt.metrics.front();
  if (speed <= 0 || !compared_ || !are_alike(*compared_, attempt.metrics.front())) {
    ++record.failed;
    return;
  }
  ++record.ok;
  record.metrics = attempt.metrics;
  if (!attempt.rivals.empty()) {
    for (Turns* each : {&turns_, &whole_turns_}) {
      each->add(attempt.rivals, static_cast<Rival>(attempt.trial.origin), speed);
    }
  }
}

void CommitTurns::observe_match(const Attempt& attempt) {
  if (attempt.outcome != Outcome::ok) {
    holds_matches_ = false;
    return;
  }
  Turns own;
  RoundOfTurns whole;
  for (const RoundOfTurns& round : attempt.rounds) {
    own.add(round);
    for (const auto& [commit, speed] : round) {
      whole[commit] += speed / static_cast<double>(attempt.rounds.size());
    }
  }
  const Rival older = attempt.rivals.front();
  const Rival newer = attempt.rivals.back();
  const double speed = own.usual_speed(older, newer);
  const double usual = std::exp(own.ratio(newer, older).log);
  turns_.add({{older, speed}, {newer, speed * usual}});
  whole_turns_.add(whole);
  stalls_.add({{older, usual}, {newer, whole[newer] / whole[older]}});
  const PairedRatio stall = stalls_.ratio(newer, older);
  stalling_.erase(attempt.rivals);
  if (stall.is_slower(threshold(), kTailOfAStall) ||
      stall.inverse().is_slower(threshold(), kTailOfAStall)) {
    stalling_.insert(attempt.rivals);
  }
}

Proposal CommitTurns::next(CommitPair pair) const {
  const Rivals field{pair.older, pair.newer};
  for (const Rival commit : field) {
    if ((holds_matches_ || measures_wall_time(suite_)) && record_of(commit).ok == 0) {
      return proposal_to(Action::measure, suite_.trials.at(commit));
    }
  }
  const bool is_match = holds_matches_ && fit_side_by_side({&record_of(pair.older).metrics,
                                                            &record_of(pair.newer).metrics});
  return proposal_of_turn(is_match ? Action::match : Action::measure,
                          suite_.trials.at(turns_.next(field)), field);
}

std::optional<Proposal> CommitTurns::confirm_memory(CommitPair pair) const {
  const Record& older = record_of(pair.older);
  const Record& newer = record_of(pair.newer);
  const auto before = value_of(older.metrics, "peak_memory_bytes");
  const auto after = value_of(newer.metrics, "peak_memory_bytes");
  if (!before || !after || std::abs(*after - *before) <= threshold() * *before ||
      std::min(older.ok, newer.ok) >= kAttemptsForMemory || is_out_of_time()) {
    return std::nullopt;
  }
  return proposal_to(Action::measure,
                     suite_.trials.at(older.ok <= newer.ok ? pair.older : pair.newer));
}

bool CommitTurns::is_broken(Rival commit) const {
  const Record& record = record_of(commit);
  return record.failed >= std::clamp(record.ok + 1, kFewestFailures, kMostFailures);
}

PairedRatio CommitTurns::ratio(CommitPair pair) const {
  return turns().ratio(pair.newer, pair.older);
}

bool CommitTurns::is_out_of_time() const {
  return suite_.settings.budget && spent_ >= *suite_.settings.budget && turns_.under_way().empty();
}

bool CommitTurns::may_conclude(CommitPair pair) const {
  return std::cmp_greater_equal(ratio(pair).rounds, suite_.settings.repeat) || is_out_of_time();
}

bool CommitTurns::is_hopeless(CommitPair pair) const {
  if (!may_conclude(pair)) return false;
  const PairedRatio seen = ratio(pair);
  return is_out_of_time() || seen.rounds >= kMostRoundsOfAPair ||
         (seen.rounds >= kRoundsToJudgeNoise &&
          seen.rounds_to_tell(threshold()) > 4 * kMostRoundsOfAPair);
}

Finding CommitTurns::finding(CommitPair pair, std::string stop) const {
  Finding finding{.origin = static_cast<size_t>(pair.newer), .stop = std::move(stop)};
  finding.certain = finding.stop != "unclear" && finding.stop != "failure";
  const PairedRatio seen = ratio(pair);
  if (seen.rounds > 0) finding.contrasts = {contrast_of(turns(), pair.newer, pair.older)};
  if (finding.stop == "unclear") {
    finding.remedy = is_out_of_time()
                         ? "a larger --budget"
                         : fmt::format("--repeat {}", seen.rounds_to_tell(threshold()));
  }
  return finding;
}

}  // namespace trainmark
