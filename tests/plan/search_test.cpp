#include <gmock/gmock.h>

#include <cmath>
#include <iostream>
#include <random>
#include <set>
#include <utility>

#include "core/metric_table.h"
#include "core/score.h"
#include "core/users_metric.h"
#include "plan/rehearsal.h"
#include "stats/turns.h"

namespace trainmark {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::StartsWith;

/// Samples a second at each batch size.
using Shape = std::function<double(double batch)>;
constexpr int64_t kNoWall = 1'000'000'000;

Suite command_search(Settings settings = {}) {
  Suite suite{.kind = SuiteKind::sweep, .settings = std::move(settings)};
  suite.workloads.push_back({.what = CommandWorkload{}});
  suite.add({.name = "{batch}", .parameters = {{"batch", "auto"}}, .cell = "cell"});
  return suite;
}

Suite model_search(const std::string& device, Settings settings = {}) {
  Suite suite = command_search(std::move(settings));
  suite.workloads[0] = {.what = ModelWorkload{}};
  suite.trials[0].kind = WorkloadKind::model;
  suite.trials[0].parameters.merge({{"model", "m"}, {"device", device}});
  return suite;
}

int64_t batch_of(const Attempt& attempt) { return count_of(attempt.trial.parameters, "batch"); }

/// Runs sizes up to `wall`, and predicts that those up to `foreseen` fit.
Machine machine(const Shape& shape, int64_t wall = kNoWall, int64_t foreseen = 0) {
  return [=](Attempt& attempt, const Proposal& proposal) {
    const auto batch = static_cast<double>(batch_of(attempt));
    if (attempt.action == Action::predict) {
      if (foreseen == 0) attempt.outcome = Outcome::unsupported;
      attempt.forecast = Forecast{.phases = {{.bytes_per_sample = 1e9}}};
      attempt.forecast->capacity = attempt.forecast->needed(foreseen);
    } else if (attempt.action == Action::match) {
      attempt.rounds.resize(4);
      Rivals order = attempt.rivals;
      for (RoundOfTurns& round : attempt.rounds) {
        for (const Rival size : order) round[size] = shape(static_cast<double>(size));
        std::ranges::reverse(order);
      }
    } else if (batch_of(attempt) > wall) {
      attempt.outcome = Outcome::out_of_memory;
    } else {
      const double rate = shape(batch);
      attempt.metrics = {standard_metric("samples_per_second", rate),
                         standard_metric("step_seconds", batch / rate)};
      attempt.cut_short = proposal.tolerance && attempt.trial.is_model();
    }
  };
}

double rising(double batch) { return batch; }
Shape saturating(double half) {
  return [=](double batch) { return 1000 * batch / (batch + half); };
}

std::multiset<int64_t> measured(const Rehearsal& rehearsal) {
  std::multiset<int64_t> sizes;
  for (const Attempt& attempt : rehearsal.attempts) {
    if (attempt.action == Action::measure) sizes.insert(batch_of(attempt));
  }
  return sizes;
}

/// A curve of one of five families, with a wall anywhere up to 512 and 2% noise on each attempt.
struct Case {
  explicit Case(unsigned seed) : random(seed) {
    const auto between = [&](double low, double high) {
      return std::exp(std::uniform_real_distribution(std::log(low), std::log(high))(random));
    };
    wall = seed % 2 == 0 ? std::llround(between(1, 512))
                         : std::uniform_int_distribution<int64_t>(1, 512)(random);
    const Shape smooth = saturating(between(0.5, 100));
    const double knee = between(2, static_cast<double>(wall) + 2);
    const double drop = between(0.5, 0.9);
    const Shape shapes[] = {smooth, [=](double batch) { return smooth(std::min(batch, knee)); },
                            [=](double batch) { return smooth(batch) * (batch > knee ? drop : 1); },
                            [=](double batch) {
                              return smooth(batch) *
                                     std::pow(std::max(1.0, batch / knee), drop - 1);
                            },
                            [=](double batch) { return std::pow(batch, drop - 0.4); }};
    shape = shapes[seed % std::size(shapes)];
  }

  Machine noisy() {
    return machine(
        [this](double batch) { return shape(batch) * std::normal_distribution(1.0, 0.02)(random); },
        wall);
  }

  /// How much slower the chosen size is than the best one, as a share of the best speed.
  [[nodiscard]] double regret(int64_t chosen) const {
    double best = 0;
    for (int64_t batch = 1; batch <= wall; ++batch) {
      best = std::max(best, shape(static_cast<double>(batch)));
    }
    return 1 - shape(static_cast<double>(chosen)) / best;
  }

  std::mt19937 random;
  int64_t wall = 0;
  Shape shape;
};

TEST(Search, LooksBehindAPlateau) {
  const Shape stepped = [](double batch) { return batch < 24 ? std::min(batch, 4.0) : 5; };
  EXPECT_GE(rehearse(command_search(), machine(stepped)).findings.at(0).batch, 24);
  const Rehearsal on_cpu = rehearse(model_search("cpu"), machine(stepped));
  EXPECT_GE(on_cpu.findings.at(0).batch, 24);
  EXPECT_LE(*measured(on_cpu).rbegin(), 256);
}

TEST(Search, OnACpuItEndsWhereNoFixedCostIsLeftToShareOut) {
  double level = 1;  // The machine gets faster, so each larger batch seems to gain.
  const Shape flattered = [&](double batch) { return (level *= 1.05) * batch / (batch + 1); };
  EXPECT_EQ(*measured(rehearse(model_search("cpu"), machine(flattered))).rbegin(), 128);
}

TEST(Search, ChoosesByMeasuringInTurnsAndNotByTheFirstAttempts) {
  // The machine gets faster with every attempt, which flatters the sizes that come late.
  double level = 1;
  const Shape drifting = [&](double batch) { return (level *= 1.02) * (batch == 4 ? 1.05 : 1); };
  for (const Suite& suite : {command_search(), model_search("cpu")}) {
    const Finding finding = rehearse(suite, machine(drifting)).findings.at(0);
    EXPECT_EQ(finding.batch, 4);
  }
}

TEST(Search, OneLuckyAttemptDoesNotWin) {
  for (const Suite& suite : {command_search(), model_search("cpu"), model_search("cuda")}) {
    bool is_first = true;
    const Shape lucky = [&](double batch) {
      return saturating(8)(batch) * (batch == 16 && std::exchange(is_first, false) ? 1.8 : 1);
    };
    const Finding finding = rehearse(suite, machine(lucky)).findings.at(0);
    EXPECT_GE(finding.batch, 64);
    EXPECT_FALSE(finding.contrasts.empty());
  }
}

TEST(Search, SaysWhenItIsNotCertainAndTheRemedySettlesIt) {
  std::mt19937 random(1);
  const Shape noisy = [&](double) { return std::lognormal_distribution(0.0, 0.06)(random); };
  int uncertain = 0;
  int settled = 0;
  for (int search = 0; search < 10; ++search) {
    const Finding finding =
        rehearse(command_search({.max_batch = 4}), machine(noisy)).findings.at(0);
    if (finding.certain == true) continue;
    ++uncertain;
    EXPECT_FALSE(finding.ties.empty());
    ASSERT_THAT(finding.remedy, StartsWith("--repeat "));
    const int64_t repeat = std::min<int64_t>(std::stoll(finding.remedy.substr(9)), 30);
    const Suite longer = command_search({.repeat = repeat, .max_batch = 4});
    settled += rehearse(longer, machine(noisy)).findings.at(0).certain == true ? 1 : 0;
  }
  EXPECT_GE(uncertain, 3);
  EXPECT_GT(2 * settled, uncertain);
}

TEST(Search, WhereAMatchFailsAttemptsTakeTurns) {
  const Machine base = machine([](double batch) { return std::min(batch, 2.0); });
  const Rehearsal rehearsal = rehearse(model_search("cuda", {.max_batch = 4}),
                                       [&](Attempt& attempt, const Proposal& asked) {
                                         if (attempt.action != Action::match)
                                           return base(attempt, asked);
                                         attempt.outcome = Outcome::out_of_memory;
                                       });
  EXPECT_THAT(story_of(rehearsal.attempts), testing::EndsWith("4:out-of-memory 2 3 4 4 3 2"));
  EXPECT_EQ(rehearsal.findings.at(0).batch, 2);
  EXPECT_EQ(rehearsal.findings.at(0).certain, true);
}

TEST(Search, OnACpuOneSlowProcessDoesNotMakeACliff) {
  std::set<double> seen;
  const Shape unlucky = [&](double batch) {
    return saturating(1.5)(batch) * (batch > 4 && seen.insert(batch).second ? 0.6 : 1);
  };
  const Rehearsal rehearsal = rehearse(model_search("cpu", {.max_batch = 16}), machine(unlucky));
  EXPECT_GE(rehearsal.findings.at(0).batch, 8);
}

TEST(Search, ChoosesWithinThreePerCentOnSimulatedCurves) {
  constexpr unsigned kCases = 1000;
  const Suite suite = command_search();
  double good = 0;
  double sizes = 0;
  double attempts = 0;
  double certain = 0;
  double wrongly_certain = 0;
  std::vector<int> missed(5);
  const unsigned first = from_variable("FIRST_SEED", 0);
  for (unsigned seed = first; seed < first + kCases; ++seed) {
    Case drawn(seed);
    const Rehearsal rehearsal = rehearse(suite, drawn.noisy());
    const std::multiset<int64_t> all = measured(rehearsal);
    const std::set<int64_t> distinct(all.begin(), all.end());
    ASSERT_LE(distinct.size(), 12U) << seed;
    const Finding& finding = rehearsal.findings.at(0);
    const double regret = drawn.regret(finding.batch.value_or(0));
    const bool close = regret <= 0.03;
    const auto is_far_better = [&](int64_t size) {
      return size <= drawn.wall &&
             drawn.shape(static_cast<double>(size)) >
                 1.03 * drawn.shape(static_cast<double>(finding.batch.value_or(0)));
    };
    certain += finding.certain == true ? 1 : 0;
    wrongly_certain +=
        finding.certain == true && std::ranges::any_of(distinct, is_far_better) ? 1 : 0;
    good += close ? 1 : 0;
    missed[seed % 5] += close ? 0 : 1;
    sizes += static_cast<double>(distinct.size());
    attempts += static_cast<double>(all.size());
  }
  std::cout << "within 3%: " << 100 * good / kCases << "%, with " << sizes / kCases << " sizes and "
            << attempts / kCases << " attempts; misses by family " << testing::PrintToString(missed)
            << "; certain: " << 100 * certain / kCases << "%, wrongly in " << wrongly_certain
            << "\n";
  EXPECT_GE(good / kCases, 0.95);
  EXPECT_GE(certain / kCases, 0.7);
  EXPECT_LE(wrongly_certain / certain, 0.05);
}

TEST(Search, ResumedAtAnyAttemptItGoesOnAsItWouldHave) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    Suite suite = model_search("cuda", {.repeat = 2});
    if (seed % 2 == 0) suite.settings.budget = Seconds(40);
    suite.add(suite.trials[0]);
    suite.add({.name = "plain"});
    suite.add({.name = "other{batch}", .parameters = suite.trials[0].parameters, .cell = "other"});
    Case drawn(seed);
    const std::vector<Attempt> whole = rehearse(suite, drawn.noisy()).attempts;
    const Job job = make_jobs(suite, Grain::whole).front();
    for (size_t cut = 0; cut < whole.size(); cut += 3) {
      const auto planner = make_schedule(suite, job);
      for (size_t i = 0; i < cut; ++i) planner->observe(whole[i]);
      const Trial next = planner->propose().value_or(Proposal{}).attempt.trial;
      ASSERT_EQ(std::pair(next.origin, next.name),
                std::pair(whole[cut].trial.origin, whole[cut].trial.name));
    }
  }
}

TEST(Search, BisectsToTheWall) {
  for (const int64_t wall : {1, 2, 3, 23, 37, 63}) {
    const Finding finding = rehearse(command_search(), machine(rising, wall)).findings.at(0);
    EXPECT_EQ(finding.batch, wall);
    EXPECT_EQ(finding.stop, "memory");
  }
}

TEST(Search, OnAPlateauTheSmallestOfTheTiesWins) {
  const Rehearsal rehearsal =
      rehearse(command_search(), machine([](double batch) { return std::min(batch, 16.0); }));
  const Finding& finding = rehearsal.findings.at(0);
  EXPECT_EQ(finding.batch, 16);
  EXPECT_EQ(finding.stop, "plateau");
  EXPECT_THAT(finding.ties, Contains(64));
  EXPECT_EQ(finding.certain, true);
  EXPECT_EQ(*measured(rehearsal).rbegin(), 256);
  EXPECT_GE(measured(rehearsal).count(16), 2U);
}

TEST(Search, StopsAtItsBoundAndSaysWhich) {
  const Finding given = rehearse(command_search({.max_batch = 20}), machine(rising)).findings.at(0);
  EXPECT_EQ(given.batch, 20);
  EXPECT_EQ(given.stop, "max-batch");
  const Finding cpu = rehearse(model_search("cpu"), machine(rising)).findings.at(0);
  EXPECT_EQ(cpu.batch, 1024);
  EXPECT_THAT(cpu.note, HasSubstr("the default --max-batch 1024"));
}

TEST(Search, StartsFromThePredictionAndTriesWhatIsNearIt) {
  const Rehearsal cautious = rehearse(model_search("cuda"), machine(rising, 1000, 100));
  EXPECT_THAT(story_of(cautious.attempts),
              StartsWith("predict 8 32 100 105 106:predicted-out-of-memory"));
  EXPECT_EQ(cautious.findings.at(0).batch, 105);
  EXPECT_EQ(cautious.findings.at(0).stop, "memory");
  EXPECT_EQ(rehearse(model_search("cuda"), machine(rising, 60, 64)).findings.at(0).batch, 60);
  EXPECT_EQ(rehearse(model_search("cuda"), machine(rising, 3, 500)).findings.at(0).batch, 3);
}

TEST(Search, ThatStartsPastTheBestComesDown) {
  const Shape peaked = [](double batch) { return std::min(batch, 16 / batch); };
  EXPECT_EQ(rehearse(model_search("cuda"), machine(peaked, 600, 600)).findings.at(0).batch, 4);
}

TEST(Search, RunsNothingThatIsClearlyTooLarge) {
  const Rehearsal rehearsal = rehearse(model_search("cuda"), [](Attempt& attempt, const Proposal&) {
    attempt.forecast = Forecast{.phases = {{.fixed_bytes = 2e11}}, .capacity = gibibytes(80)};
  });
  EXPECT_EQ(story_of(rehearsal.attempts), "predict 1:predicted-out-of-memory");
  EXPECT_EQ(rehearsal.findings.at(0).batch, std::nullopt);
}

TEST(Search, ASizeThatFailsWhenMeasuredAgainDoesNotWin) {
  int seen = 0;
  const Machine base = machine(rising);
  const auto flaky = [&](Attempt& attempt, const Proposal& proposal) {
    base(attempt, proposal);
    if (attempt.action != Action::measure) return;
    if (batch_of(attempt) == 16 && ++seen == 2) attempt.outcome = Outcome::out_of_memory;
  };
  EXPECT_EQ(rehearse(model_search("cpu", {.max_batch = 16}), flaky).findings.at(0).batch, 15);
}

TEST(Search, OnlyTheWinnerAndItsTiesAreRepeated) {
  const Shape peaked = [](double batch) { return std::min(batch, 16 / batch); };
  const Rehearsal rehearsal = rehearse(model_search("cuda", {.repeat = 4}), machine(peaked));
  EXPECT_EQ(measured(rehearsal).count(4), 5U);  // A quick look, and four whole attempts.
  EXPECT_EQ(measured(rehearsal).count(16), 1U);
}

TEST(Search, CloseWinnersOfOneCellTakeTurns) {
  Suite suite = command_search({.max_batch = 1});
  suite.trials[0].name = "a";
  suite.add({.name = "b", .parameters = {{"batch", "auto"}}, .cell = "cell"});
  EXPECT_EQ(story_of(rehearse(suite, machine(rising)).attempts), "a b a b a b");
}

TEST(Search, TheBudgetIsKeptAndShared) {
  Suite suite = command_search({.budget = Seconds(10)});
  suite.add({.name = "b{batch}", .parameters = {{"batch", "auto"}}, .cell = "other"});
  const Rehearsal rehearsal = rehearse(suite, machine(rising));
  EXPECT_EQ(story_of(rehearsal.attempts), "1 4 16 64 b1 b4 b16 b64 16 64");
  EXPECT_EQ(rehearsal.findings.at(1).stop, "budget");
  suite.settings.budget = Seconds(0.5);
  EXPECT_EQ(story_of(rehearse(suite, machine(rising)).attempts), "1 bauto:skipped");
}

TEST(Search, AGlobalBatchIsKeptByAccumulation) {
  Suite suite = model_search("cuda", {.global_batch = 96});
  suite.trials[0].parameters.merge({{"devices", "4"}, {"parallel", "fsdp+tp2"}});
  const Rehearsal rehearsal = rehearse(suite, machine(rising, 20));
  for (const Attempt& attempt : rehearsal.attempts) {
    EXPECT_EQ(2 * batch_of(attempt) * count_of(attempt.trial.parameters, "accumulate"), 96);
  }
  EXPECT_EQ(rehearsal.findings.at(0).batch, 16);
  EXPECT_EQ(rehearsal.attempts.back().trial.name, "16 accumulate=3");
  suite.settings.global_batch = 7;
  EXPECT_EQ(story_of(rehearse(suite, machine(rising)).attempts), "auto:unsupported");
}

TEST(Search, ALatencyBoundIsAWall) {
  const Suite suite = model_search("cuda", {.max_latency = Seconds(0.1205)});
  const Finding finding = rehearse(suite, machine(saturating(100))).findings.at(0);
  EXPECT_EQ(finding.batch, 20);
  EXPECT_EQ(finding.stop, "latency");
}

TEST(Search, AFailureAtTheSmallestSizeEndsItUnlessOneSampleIsTooFew) {
  for (const std::string cause : {"typo", "Expected more than 1 value per channel"}) {
    const Machine base = machine(rising, 8);
    const auto failing = [&](Attempt& attempt, const Proposal& proposal) {
      base(attempt, proposal);
      if (batch_of(attempt) > 1) return;
      attempt.outcome = Outcome::failed;
      attempt.reason = {recognise(cause), cause};
    };
    const Finding finding = rehearse(command_search(), failing).findings.at(0);
    EXPECT_EQ(finding.batch.value_or(0), cause == "typo" ? 0 : 8);
    EXPECT_EQ(finding.stop, cause == "typo" ? "failure" : "memory");
  }
}

TEST(Score, StepTimesAndRatesOfStepsBecomeThroughput) {
  const auto score = [](const std::string& name, const std::string& unit = "") {
    const Metric metric{.name = name, .unit = unit, .better = usual_direction(name), .value = 2};
    return batch_score({metric}, {.parameters = {{"batch", "8"}}});
  };
  EXPECT_EQ(score("step_seconds", "s"), 4);
  EXPECT_EQ(score("latency"), 4);
  EXPECT_EQ(score("throughput", "it/s"), 16);
  EXPECT_EQ(score("train_steps_per_second"), 16);
  EXPECT_EQ(score("train_samples_per_second"), 2);
  EXPECT_EQ(score("train_runtime"), 0.5);
  EXPECT_EQ(score("loss"), 0.5);
}

}  // namespace
}  // namespace trainmark
