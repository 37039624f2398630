#include "stats/turns.h"

#include <gmock/gmock.h>

#include <cmath>

namespace trainmark {
namespace {

TEST(Turns, EverySecondRoundRunsBackwards) {
  Turns turns;
  Rivals order;
  for (int turn = 0; turn < 7; ++turn) {
    order.push_back(turns.next({1, 2, 3}));
    turns.add({1, 2, 3}, order.back(), 1);
  }
  EXPECT_THAT(order, testing::ElementsAre(1, 2, 3, 3, 2, 1, 1));
  EXPECT_EQ(turns.rounds().size(), 2U);
}

TEST(Turns, WhatARoundSharesIsNoNoiseAndOneWildRoundMovesNothing) {
  Turns turns;
  for (const double level : {100, 60, 30, 90, 45, 100, 20})
    turns.add({{0, level}, {1, 0.95 * level}});
  turns.add({{0, 30}, {1, 95}});
  const PairedRatio ratio = turns.ratio(1, 0);
  EXPECT_NEAR(std::exp(ratio.log), 0.95, 1e-12);
  EXPECT_TRUE(ratio.is_slower(0.025));
  EXPECT_TRUE(ratio.is_not_slower(0.06));
}

TEST(Turns, ARivalThatLostToAnEarlyLeaderHasLostToTheNextOne) {
  Turns turns;
  for (const double luck : {0.99, 1.0, 1.01}) turns.add({{1, 80 * luck}, {2, 100}});
  for (const double luck : {0.99, 1.0, 1.01}) turns.add({{2, 50}, {3, 55 * luck}});
  EXPECT_EQ(turns.ratio(1, 3).rounds, 0U);
  const PairedRatio through = turns.surest_ratio(1, 3);
  EXPECT_NEAR(std::exp(through.log), 80.0 / 110, 1e-9);
  EXPECT_NEAR(through.error, std::sqrt(2) * turns.ratio(1, 2).error, 1e-9);
  EXPECT_THAT(turns.standings({1, 2, 3}, 3, 0.03).open, testing::IsEmpty());

  // Rounds in which they do meet weigh twice as much as the same number on each leg of the bridge.
  for (const double luck : {0.99, 1.0, 1.01}) turns.add({{1, 100 * luck}, {3, 100}});
  EXPECT_NEAR(turns.surest_ratio(1, 3).log, std::log(80.0 / 110) / 3, 1e-3);
}

TEST(Turns, TheIntervalIsStudentsOverTheRounds) {
  Turns turns;
  for (const double log : {0.01, 0.02, 0.03}) turns.add({{0, 1}, {1, std::exp(log)}});
  EXPECT_NEAR(turns.ratio(1, 0).reach(0.025), 4.303 * 0.01 / std::sqrt(3), 1e-5);
}

}  // namespace
}  // namespace trainmark
