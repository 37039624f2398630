#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/units.h"
#include "workload/script/advisor.h"

namespace trainmark {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// A step of one second on an H100 that is well used.
Evidence healthy_script() {
  return {.profile = {.parts = {0.01, 0.3, 0.6, 0, 0.08, 0.01}, .tokens = 1000, .real_tokens = 950},
          .facts = {.device = "cuda",
                    .gpu = "NVIDIA H100 80GB HBM3",
                    .capacity = gibibytes(80).value(),
                    .precision = "bf16"},
          .steps_seen = 30,
          .reserved = gibibytes(70).value(),
          .utilization = 0.98};
}

std::vector<NoticeCode> advised(const Evidence& evidence) {
  std::vector<NoticeCode> codes;
  for (const Advice& each : advise(evidence)) codes.push_back(each.notice.code);
  return codes;
}

TEST(Advisor, SaysNothingOfHabitsThatCostLittle) {
  Evidence seen = healthy_script();
  seen.facts.unfused = "AdamW";
  seen.facts.syncs = {"train.py:7"};
  seen.interludes = {.recompiles = 1, .recompiling = 60};
  seen.reserved = gibibytes(10).value();
  EXPECT_THAT(advised(seen), IsEmpty());
}

TEST(Advisor, BoundsTheGainOfFusingByTheUpdate) {
  Evidence seen = healthy_script();
  seen.profile.parts = {.forward = 0.2, .backward = 0.4, .optimizer = 0.4};
  EXPECT_THAT(advised(seen), IsEmpty());
  seen.facts.unfused = "AdamW";
  ASSERT_THAT(advised(seen), ElementsAre(NoticeCode::unfused_optimizer));
  EXPECT_THAT(advise(seen)[0].saves, testing::Optional(testing::DoubleEq(0.4)));
}

TEST(Advisor, OffersBf16OnlyToABusyGpuThatHasIt) {
  Evidence seen = healthy_script();
  seen.facts.precision = "fp32";
  EXPECT_THAT(advised(seen), ElementsAre(NoticeCode::full_precision));
  seen.utilization = 0.2;
  EXPECT_THAT(advised(seen), IsEmpty());
  seen.utilization = 0.98;
  seen.facts.gpu = "Tesla V100-SXM2-16GB";
  EXPECT_THAT(advised(seen), IsEmpty());
}

TEST(Advisor, NamesTheLineThatKeepsTheGpuWaiting) {
  Evidence seen = healthy_script();
  seen.profile.parts.other = 0.3;
  EXPECT_THAT(advised(seen), IsEmpty());
  seen.facts.syncs = {"train.py:7"};
  ASSERT_THAT(advised(seen), ElementsAre(NoticeCode::read_back));
  EXPECT_THAT(advise(seen)[0].notice.cause, testing::EndsWith("train.py:7"));
}

TEST(Advisor, OffersALargerBatchOnlyWhereThereIsRoomAndTheGpuIdles) {
  Evidence seen = healthy_script();
  seen.utilization = 0.4;
  EXPECT_THAT(advised(seen), IsEmpty());
  seen.reserved = gibibytes(10).value();
  EXPECT_THAT(advised(seen), ElementsAre(NoticeCode::unused_memory));
}

TEST(TrainingRecord, WaitsForEveryRankAndLeavesOutStepsThatDidMore) {
  TrainingRecord record;
  const auto report = [&](const std::string& process, int64_t rank) {
    record.add(process, ScriptFacts{.rank = rank, .ranks = 2});
    for (int64_t number = 0; number < 5; ++number) {
      const StepParts parts{.forward = 1, .saving = number == 2 && rank == 0 ? 9.0 : 0.0};
      record.add(process, RankStep{number, parts, number == 3 && rank == 1 ? 7.0 : 0.0});
    }
  };
  report("a", 0);
  EXPECT_FALSE(record.next());
  report("b", 1);
  std::vector<int64_t> measured;
  while (const auto round = record.next()) measured.push_back(round->front().number);
  EXPECT_THAT(measured, ElementsAre(1, 4));
  EXPECT_EQ(record.interludes().saving, 9);
  EXPECT_EQ(record.interludes().compiling, 7);
  EXPECT_FALSE(record.add("c", ScriptFacts{.rank = 1, .ranks = 2}));
}

TEST(ScriptProfile, CountsABatchOnceThoughSeveralRanksShareIt) {
  const RankStep step{.parts = StepParts{.forward = 1}, .samples = 4, .tokens = 64};
  const std::vector<JointStep> rounds(3, JointStep(4, step));
  const ScriptProfile profile = profile_of(rounds, {.ranks = 4, .ranks_per_batch = 2});
  EXPECT_EQ(profile.samples, 8);
  EXPECT_EQ(profile.tokens, 128);
  EXPECT_FALSE(profile.real_tokens);
  EXPECT_FALSE(profile_of(rounds, {.ranks = 8}).samples);
}

TEST(ScriptProfile, TellsALeakFromMemoryThatIsFreedLate) {
  const auto growth = [](const auto& held) {
    std::vector<JointStep> rounds;
    for (int64_t at = 0; at < 40; ++at) {
      rounds.push_back({{.number = at, .parts = StepParts{.forward = 1}, .held = held(at)}});
    }
    return profile_of(rounds, {}).growth;
  };
  EXPECT_EQ(growth([](int64_t at) { return 1e6 * static_cast<double>(at); }), 1e6);
  EXPECT_EQ(growth([](int64_t at) { return 1e6 * static_cast<double>(at % 7); }), 0);
  EXPECT_EQ(growth([](int64_t at) { return at < 20 ? 0 : 1e9; }), 0);
}

}  // namespace
}  // namespace trainmark
