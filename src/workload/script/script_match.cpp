#include "workload/script/script_match.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/json.h"
#include "base/text.h"
#include "os/process_tree.h"
#include "probe/cpu_watch.h"
#include "stats/summary.h"
#include "stats/turns.h"
#include "workload/checkouts.h"
#include "workload/command/command_start.h"
#include "workload/script/observer_folder.h"
#include "workload/script/script_profile.h"
#include "workload/script/training_record.h"

namespace trainmark {
namespace {

constexpr Seconds kLookingPeriod{0.05};
constexpr double kShortestTurn = 0.05;
constexpr size_t kWarmupOfAMatch = 4;
constexpr size_t kFewestRoundsOfAMatch = 4;
constexpr size_t kRoundsBeforeSettling = 8;
constexpr Seconds kUsualMatch{8};
/// A match may take so many times as long to get its fewest rounds without a neighbour.
constexpr double kWaitForCalm = 2.5;
constexpr Seconds kPatienceInAMatch{20};

/// A time in which a script was let run.
struct Stint {
  double began = 0;
  double ended = HUGE_VAL;

  [[nodiscard]] double overlap(const RankStep& step) const {
    return std::max(std::min(ended, step.ended) - std::max(began, step.began), 0.0);
  }
};

/// One commit's script in a match.
class Player {
 public:
  Player(const AttemptContext& context, const Path& match, Rival commit)
      : attempt_{.trial = context.suite.trials.at(commit),
                 .folder = match / fmt::format("rival-{}", commit)},
        folder_(attempt_.folder),
        warmup_(std::max<int64_t>(kWarmupOfAMatch, context.suite.settings.warmup.value_or(0))),
        stints_{{monotonic_now()}} {
    const Workload& workload = context.workload();
    process_ = start_command(
        context, attempt_,
        folder_.variables(workload,
                          variables_of_commit(*workload.command(), context.job, attempt_.trial)));
  }

  /// Takes in its new steps. False once it has ended, or cannot be followed.
  bool follow() {
    folder_.read([&](const std::string& process, const Json& event) {
      const auto kind = field_or<std::string>(event, "event");
      if (kind == "step") record_.add(process, event.get<RankStep>());
      if (kind == "halted") halted_.insert(process);
      if (kind == "failed" ||
          (kind == "facts" && !record_.add(process, event.get<ScriptFacts>()))) {
        is_lost_ = true;
      }
    });
    while (std::optional<JointStep> joint = record_.next()) {
      if (std::ranges::all_of(*joint, &RankStep::updated)) steps_.push_back(std::move(*joint));
    }
    return process_ && !process_->poll() && !is_lost_;
  }

  /// Returns the cores that it leaves.
  std::vector<int> pause() {
    if (stints_.back().ended < HUGE_VAL || !process_ || process_->poll()) return {};
    std::vector<int> cores = pause_tree(process_->pid());
    stints_.back().ended = monotonic_now();
    return cores;
  }

  void go_on(const std::vector<int>& cores) {
    if (stints_.back().ended == HUGE_VAL || process_->poll()) return;
    stints_.push_back({monotonic_now()});
    continue_tree(process_->pid(), cores);
  }

  /// Whether it is past its first steps, and the batches that its loader made ahead of them.
  [[nodiscard]] bool is_warm() const {
    return std::ssize(steps_) >= warmup_ && std::ssize(steps_) >= record_.facts().prefetched;
  }

  [[nodiscard]] double step_seconds() const {
    std::vector<double> seconds;
    for (const JointStep& step : std::span(steps_).last(kWarmupOfAMatch)) {
      seconds.push_back(time_worked_on(step.front()));
    }
    return median(seconds);
  }

  /// No neighbour makes a step faster, so this is a step's own length. It goes by the clock: a step
  /// that was paused can seem to have worked very little, since its waits went on meanwhile.
  [[nodiscard]] double shortest_step() const {
    double shortest = HUGE_VAL;
    for (const JointStep& step : steps_)
      shortest = std::min(shortest, step.front().ended - step.front().began);
    return shortest;
  }

  /// Its speed in a turn, from 1, in the terms of the metric that `profile` compares; 0 if unknown.
  /// A step that spans two turns is shared between them by the time that it had in each.
  [[nodiscard]] double speed_in(size_t turn, double work_of_step) const {
    double steps = 0;
    double seconds = 0;
    for (const JointStep& step : steps_) {
      const double own = stints_.at(turn).overlap(step.front());
      if (own == 0) continue;
      steps += own / time_worked_on(step.front());
      seconds += own;
    }
    return seconds > 0 ? work_of_step * steps / seconds : 0;
  }

  [[nodiscard]] double work_of_step() const {
    const ScriptProfile profile = profile_of(steps_, record_.facts());
    return profile.samples > 0 ? profile.samples.value_or(1) : profile.tokens.value_or(1);
  }

  void order_halt() {
    folder_.order_halt(is_warm() ? step_to_halt_at(record_, step_seconds()) : 0, std::nullopt, {});
  }

  [[nodiscard]] bool has_halted() const { return std::ssize(halted_) >= record_.ranks_seen(); }

 private:
  [[nodiscard]] double time_worked_on(const RankStep& step) const {
    double seconds = 0;
    for (const Stint& stint : stints_) seconds += stint.overlap(step);
    return seconds;
  }

  Attempt attempt_;
  ObserverFolder folder_;
  int64_t warmup_;
  std::vector<Stint> stints_;  ///< Its start-up, and then its turns.
  std::unique_ptr<Process> process_;
  TrainingRecord record_;
  std::vector<JointStep> steps_;
  std::set<std::string> halted_;
  bool is_lost_ = false;
};

class ScriptMatch {
 public:
  ScriptMatch(const AttemptContext& context, const Attempt& attempt)
      : context_(context), field_(attempt.rivals) {
    for (const Rival commit : field_) players_.try_emplace(commit, context, attempt.folder, commit);
  }

  /// Plays until the ratio is known to the tolerance, the time is up, or a script ends.
  [[nodiscard]] std::vector<RoundOfTurns> play() {
    const bool is_warm = warm_up();
    if (is_warm) take_turns();
    halt();
    return is_warm ? scored(played()).rounds() : std::vector<RoundOfTurns>();
  }

 private:
  /// The number of whole rounds.
  [[nodiscard]] size_t played() const { return order_.rounds().size(); }

  /// Both start at once, and the first to be warm waits.
  bool warm_up() {
    for (bool all_warm = false; !all_warm;) {
      all_warm = true;
      for (auto& [commit, player] : players_) {
        if (!player.follow()) return false;
        if (player.is_warm()) player.pause();
        all_warm = all_warm && player.is_warm();
      }
      if (!context_.watch.wait({}, kLookingPeriod)) return false;
    }
    return true;
  }

  void take_turns() {
    for (const Stopwatch clock; !is_over(clock.elapsed());) {
      const size_t round = played();
      const Seconds turn = length_of_turn();
      const NeighbourWatch neighbours(descendants_of(getpid()));
      while (played() == round) {
        const Rival commit = order_.next(field_);
        if (!give_turn(players_.at(commit), turn)) return;
        order_.add(field_, commit, 1);
      }
      if (neighbours.were_in_the_way()) disturbed_.insert(round);
    }
  }

  [[nodiscard]] Seconds length_of_turn() const {
    double step = 0;
    for (const auto& [commit, player] : players_) step = std::max(step, player.shortest_step());
    return Seconds(std::clamp(4 * step, kShortestTurn, std::max(1.0, 2 * step)));
  }

  /// Whether enough of the first `rounds` had no neighbour in the way. The very first is warm-up.
  [[nodiscard]] bool has_calm_rounds(size_t rounds) const {
    const auto spoiled = std::distance(disturbed_.lower_bound(1), disturbed_.lower_bound(rounds));
    return rounds > kFewestRoundsOfAMatch + static_cast<size_t>(spoiled);
  }

  bool give_turn(Player& player, Seconds length) {
    player.go_on(cores_);
    for (const Stopwatch clock; clock.elapsed() < length;) {
      if (!context_.watch.wait({}, length - clock.elapsed())) return false;
    }
    cores_ = player.pause();
    context_.watch.note_progress();
    return player.follow();
  }

  [[nodiscard]] bool is_over(Seconds elapsed) const {
    if (played() <= kFewestRoundsOfAMatch) return false;
    const Settings& settings = context_.suite.settings;
    if (!has_calm_rounds(played() - 1)) {
      return elapsed > settings.trial_budget.value_or(kWaitForCalm * kUsualMatch);
    }
    if (elapsed > settings.trial_budget.value_or(kUsualMatch)) return true;
    // The steps of the last round may not have been reported yet.
    const PairedRatio ratio = scored(played() - 1).ratio(field_.front(), field_.back());
    return ratio.rounds >= kRoundsBeforeSettling && ratio.reach(0.025) <= settings.tolerance;
  }

  /// The first round still warms up, and is left out. So are those with a neighbour in the way, if
  /// enough others are left: threads that wait for each other then run at any speed at all.
  [[nodiscard]] Turns scored(size_t rounds) const {
    const bool drops_disturbed = has_calm_rounds(rounds);
    std::vector<RoundOfTurns> speeds(rounds);
    for (const auto& [commit, player] : players_) {
      const double work = player.work_of_step();
      for (size_t round = 1; round < rounds; ++round) {
        if (drops_disturbed && disturbed_.contains(round)) continue;
        if (const double speed = player.speed_in(round + 1, work); speed > 0) {
          speeds[round][commit] = speed;
        }
      }
    }
    Turns turns;
    for (RoundOfTurns& round : speeds) {
      if (round.size() == field_.size()) turns.add(std::move(round));
    }
    return turns;
  }

  /// As after any profile, no checkpoint must be left half written. One halts after the other, as
  /// its last step may still count.
  void halt() {
    for (auto& [commit, player] : players_) {
      if (!player.follow()) continue;
      const Seconds patience =
          kPatienceInAMatch + Seconds(player.is_warm() ? 5 * player.step_seconds() : 0);
      player.order_halt();
      player.go_on(cores_);
      for (const Stopwatch clock; player.follow() && !player.has_halted() &&
                                  clock.elapsed() < patience &&
                                  context_.watch.wait({}, kLookingPeriod);) {
      }
    }
  }

  const AttemptContext& context_;
  Rivals field_;
  std::map<Rival, Player> players_;
  Turns order_;  ///< Says whose turn is next. It gets no real speeds.
  std::set<size_t> disturbed_;
  std::vector<int> cores_;  ///< Those that the last turn ended on, and the next begins on.
};

}  // namespace

std::optional<Telemetry> ScriptMatchRunner::run(const AttemptContext& context, Attempt& attempt) {
  std::optional<ScriptMatch> match;
  Notice trouble{NoticeCode::too_few_turns,
                 "the two did not both train for long enough at the same time"};
  try {
    attempt.rounds = match.emplace(context, attempt).play();
  } catch (const std::exception& fault) {
    trouble.cause = fault.what();
  }
  context.watch.stop_judging_output();
  kill_descendants(context.spared);
  context.watch.end_processes(context.spared);
  context.watch.finish({Exit()}, attempt);
  static_cast<void>(context.sampler.finish());
  attempt.exit_code.reset();
  if (attempt.outcome == Outcome::ok && attempt.rounds.size() + 1 < kFewestRoundsOfAMatch) {
    attempt.fail({Outcome::failed, trouble});
  }
  return std::nullopt;
}

}  // namespace trainmark
