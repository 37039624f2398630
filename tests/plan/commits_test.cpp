#include <gmock/gmock.h>

#include <cmath>
#include <iostream>
#include <random>

#include "core/metric_table.h"
#include "plan/rehearsal.h"

namespace trainmark {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// The speed of each commit. A commit whose speed is 0 fails to run.
using Speeds = std::vector<double>;

Suite history_of(size_t commits, SuiteKind kind = SuiteKind::bisect, bool profiled = false) {
  Suite suite{.kind = kind};
  CommandWorkload command{.commits = Commits{}};
  command.metrics.preset = "auto";
  if (profiled) command.observation.emplace();
  suite.workloads.push_back({.what = command});
  for (size_t commit = 0; commit < commits; ++commit) suite.add({.name = std::to_string(commit)});
  return suite;
}

/// Each commit that is named multiplies the speed from there on.
Speeds steps_at(size_t commits, const std::map<size_t, double>& steps) {
  Speeds speeds(commits, 100);
  for (const auto& [first, factor] : steps) {
    for (size_t commit = first; commit < commits; ++commit) speeds[commit] *= factor;
  }
  return speeds;
}

/// Both are relative standard deviations: `noise` of each attempt's speed, and `drift` of the step
/// that the machine's own speed takes from one attempt to the next.
Machine machine_of(Speeds speeds, unsigned seed, double noise, double drift = 0) {
  return [speeds = std::move(speeds), random = std::mt19937(seed), noise, drift, level = 1.0](
             Attempt& attempt, const Proposal&) mutable {
    std::normal_distribution<double> normal;
    level *= std::exp(drift * normal(random));
    const double speed = speeds[attempt.trial.origin] * level * (1 + noise * normal(random));
    if (speed == 0) attempt.outcome = Outcome::failed;
    attempt.metrics = {standard_metric("samples_per_second", speed)};
  };
}

std::vector<size_t> culprits_of(const Rehearsal& rehearsal) {
  std::vector<size_t> culprits;
  for (const Finding& finding : rehearsal.findings) {
    if (finding.stop == "slower") culprits.push_back(finding.origin);
  }
  return culprits;
}

TEST(Bisect, FindsAStepOfFivePerCentAndAccusesNoOneElse) {
  const unsigned first = from_variable("FIRST_SEED", 0);
  const unsigned histories = from_variable("HISTORIES", 60);
  const Suite suite = history_of(101);
  double found = 0;
  double accused = 0;
  double attempts = 0;
  double attempts_unchanged = 0;
  for (unsigned seed = first; seed < first + histories; ++seed) {
    std::mt19937 random(seed);
    const size_t culprit = 1 + random() % 100;
    const Rehearsal changed =
        rehearse(suite, machine_of(steps_at(101, {{culprit, 0.95}}), random(), 0.02));
    found += culprits_of(changed) == std::vector{culprit} ? 1 : 0;
    attempts += static_cast<double>(changed.attempts.size());
    const Rehearsal unchanged = rehearse(suite, machine_of(steps_at(101, {}), random(), 0.02));
    accused += culprits_of(unchanged).empty() ? 0 : 1;
    attempts_unchanged += static_cast<double>(unchanged.attempts.size());
  }
  std::cout << "histories: found " << 100 * found / histories << " attempts "
            << attempts / histories << " accused " << 100 * accused / histories
            << " attempts_unchanged " << attempts_unchanged / histories << "\n";
  // So few histories show only a gross fault. bench/bisect_histories.py runs many more.
  EXPECT_GE(found / histories, 0.9);
  EXPECT_LE(attempts / histories, 66);
  EXPECT_LE(accused / histories, 0.04);
}

TEST(Bisect, FindsSeveralCulpritsWhileTheMachineDrifts) {
  const Speeds speeds = steps_at(101, {{20, 0.92}, {21, 0.8}, {77, 0.92}});
  int right = 0;
  for (unsigned seed = 0; seed < 10; ++seed) {
    const Rehearsal rehearsal = rehearse(history_of(101), machine_of(speeds, seed, 0.01, 0.02));
    right += culprits_of(rehearsal) == std::vector<size_t>{20, 21, 77} ? 1 : 0;
  }
  EXPECT_GE(right, 9);
}

TEST(Bisect, NamesTheCommitsBeforeTheCulpritThatDoNotRun) {
  Speeds speeds = steps_at(30, {{14, 0.9}});
  speeds[7] = speeds[13] = speeds[14] = 0;
  const Finding finding = rehearse(history_of(30), machine_of(speeds, 0, 0)).findings.at(0);
  EXPECT_EQ(finding.origin, 15U);
  EXPECT_THAT(finding.ties, ElementsAre(13, 14));
  EXPECT_EQ(finding.contrasts.at(0).against, 12);
  EXPECT_NEAR(finding.contrasts.at(0).change_percent, -10, 1e-9);
}

TEST(Bisect, BlamesNoCommitForASlowdownThatCreptIn) {
  Speeds speeds;
  for (int commit = 0; commit < 30; ++commit) speeds.push_back(100 - 0.5 * commit);
  const Rehearsal rehearsal = rehearse(history_of(30), machine_of(speeds, 0, 0));
  EXPECT_THAT(culprits_of(rehearsal), IsEmpty());
  EXPECT_EQ(rehearsal.findings.at(0).stop, "unclear");
}

TEST(Bisect, DoubtsTheRestWhereALaterCommitWonSpeedBack) {
  const Speeds speeds{100, 100, 80, 80, 80, 80, 100, 100, 90, 90};
  const Rehearsal rehearsal = rehearse(history_of(10), machine_of(speeds, 0, 0));
  EXPECT_THAT(culprits_of(rehearsal), ElementsAre(2));
  EXPECT_EQ(rehearsal.findings.back().stop, "faster");
}

TEST(Bisect, ItsStoredAttemptsAloneLeadToTheSameAnswer) {
  const Suite suite = history_of(40);
  const auto whole = rehearse(suite, machine_of(steps_at(40, {{9, 0.9}}), 1, 0.02)).attempts;
  const auto planner = planner_of(suite);
  for (const Attempt& attempt : whole) planner->observe(attempt);
  EXPECT_FALSE(planner->propose());
  EXPECT_EQ(planner->findings().at(0).origin, 9U);
}

TEST(Duel, AlternatesUntilTheAnswerIsKnown) {
  const Suite suite = history_of(2, SuiteKind::refs);
  const Rehearsal rehearsal = rehearse(suite, machine_of({100, 95}, 0, 0));
  EXPECT_EQ(story_of(rehearsal.attempts), "0 1 1 0 0 1");
  EXPECT_EQ(rehearsal.findings.at(0).stop, "slower");
  EXPECT_EQ(rehearse(suite, machine_of({100, 99}, 0, 0)).findings.at(0).stop, "same");
  EXPECT_EQ(rehearse(suite, machine_of({100, 105}, 0, 0)).findings.at(0).stop, "faster");
  EXPECT_EQ(story_of(rehearse(suite, machine_of({0, 100}, 0, 0)).attempts), "0:failed 0:failed 1");
}

TEST(Duel, SeldomAlarmsFalselyThoughItLooksAfterEveryRound) {
  const unsigned first = from_variable("FIRST_SEED", 0);
  const unsigned histories = from_variable("HISTORIES", 200);
  const Suite suite = history_of(2, SuiteKind::refs);
  const auto percent_slower = [&](double speed, double noise) {
    double slower = 0;
    for (unsigned seed = first; seed < first + histories; ++seed) {
      slower += static_cast<double>(
          culprits_of(rehearse(suite, machine_of({100, speed}, seed, noise))).size());
    }
    return 100 * slower / histories;
  };
  for (const double noise : {0.02, 0.05}) {
    const double alarms = percent_slower(100, noise);
    std::cout << "duels: noise " << noise << " alarms " << alarms << " caught "
              << percent_slower(95, noise) << "\n";
    EXPECT_LE(alarms, 2);
  }
}

TEST(Duel, OneFailureMayBeChance) {
  const Machine sound = machine_of({100, 100}, 0, 0);
  int attempts = 0;
  const Rehearsal rehearsal =
      rehearse(history_of(2, SuiteKind::refs), [&](Attempt& attempt, const Proposal& asked) {
        sound(attempt, asked);
        if (++attempts == 2) attempt.outcome = Outcome::failed;
      });
  EXPECT_EQ(rehearsal.findings.at(0).stop, "same");
}

TEST(Duel, AStallThatEveryMatchShowsCountsAsASlowdown) {
  const Machine alone = machine_of({100, 100}, 0, 0);
  const Rehearsal rehearsal =
      rehearse(history_of(2, SuiteKind::refs, true), [&](Attempt& attempt, const Proposal& asked) {
        alone(attempt, asked);
        if (attempt.action != Action::match) return;
        attempt.rounds.assign(9, {{0, 100}, {1, 100}});
        attempt.rounds.push_back({{0, 100}, {1, 20}});
      });
  EXPECT_EQ(rehearsal.findings.at(0).stop, "slower");
  EXPECT_NEAR(rehearsal.findings.at(0).contrasts.at(0).change_percent, -8, 1e-9);
}

TEST(Duel, WithWallTimeTheFirstRunOfEachCheckoutIsAWarmUp) {
  Suite suite = history_of(2, SuiteKind::refs);
  std::get<CommandWorkload>(suite.workloads[0].what).metrics = {};
  EXPECT_EQ(story_of(rehearse(suite, machine_of({100, 95}, 0, 0)).attempts), "0 1 0 1 1 0 0 1");
}

TEST(Duel, GivesUpOnHopelessNoiseAndSaysWhatItWouldTake) {
  int unclear = 0;
  for (unsigned seed = 0; seed < 20; ++seed) {
    const Rehearsal rehearsal =
        rehearse(history_of(2, SuiteKind::refs), machine_of({100, 100}, seed, 0.25));
    const Finding& finding = rehearsal.findings.at(0);
    unclear += finding.stop == "unclear" && finding.remedy.starts_with("--repeat ") ? 1 : 0;
    EXPECT_LE(rehearsal.attempts.size(), 80U);
  }
  EXPECT_GE(unclear, 19);
}

TEST(Duel, ScriptsThatCannotRunAtOnceTakeTurnsOfWholeAttempts) {
  const Machine alone = machine_of({100, 90}, 0, 0);
  const Rehearsal rehearsal =
      rehearse(history_of(2, SuiteKind::refs, true), [&](Attempt& attempt, const Proposal& asked) {
        alone(attempt, asked);
        if (attempt.action == Action::match) attempt.outcome = Outcome::out_of_memory;
      });
  EXPECT_EQ(story_of(rehearsal.attempts), "0 1 0:out-of-memory 0 1 1 0 0 1");
  EXPECT_EQ(rehearsal.findings.at(0).stop, "slower");
}

}  // namespace
}  // namespace trainmark
