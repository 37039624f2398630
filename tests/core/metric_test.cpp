#include <gtest/gtest.h>

#include <set>

#include "core/users_metric.h"

namespace trainmark {
namespace {

TEST(UsersMetric, ATimeIsBetterWhenLowerByItsNameOrItsUnit) {
  for (const char* name :
       {"step_ms", "Step (ms)", "ms_per_step", "avg_sec_per_iter", "s/it", "fwd_us", "step_time"}) {
    EXPECT_EQ(usual_direction(name), Better::lower) << name;
  }
  for (const char* unit : {"ms", "s", "µs", "s/it", "ms / step", "min"}) {
    EXPECT_EQ(usual_direction("step", unit), Better::lower) << unit;
  }
}

TEST(UsersMetric, ARateOrAScoreIsNotTakenForATime) {
  for (const char* name : {"tokens_per_ms", "samples_sec", "it_s", "it/s", "ms_ssim", "acc_min",
                           "tokens_sec_per_gpu", "img_s_per_gpu", "tokens_ms", "rows_sec_per_chip",
                           "items", "", "42", "per_ms", "min_per_class_accuracy"}) {
    EXPECT_EQ(usual_direction(name), Better::higher) << name;
  }
  for (const char* unit : {"it/s", "samples/ms", "samples", "%", "MS-SSIM"}) {
    EXPECT_EQ(usual_direction("speed", unit), Better::higher) << unit;
  }
}

TEST(UsersMetric, HasTheKindThatItsWordsSuggestAndOursThatOfTheTable) {
  EXPECT_EQ(kind_of({.name = "fwd", .unit = "us", .better = Better::lower}), MetricKind::step_time);
  EXPECT_EQ(kind_of({.name = "speed", .unit = "it/s"}), MetricKind::step_rate);
  EXPECT_EQ(kind_of({.name = "epoch_ms", .better = Better::lower}), MetricKind::level);
  EXPECT_EQ(kind_of(standard_metric("wall_seconds", 1)), MetricKind::total);
}

TEST(MetricTable, ExplainsEachMetricOnce) {
  std::set<std::string_view> names;
  for (const MetricDefinition& metric : metric_table()) {
    EXPECT_TRUE(names.insert(metric.name).second) << metric.name;
    EXPECT_FALSE(metric.about.empty()) << metric.name;
  }
}

}  // namespace

}  // namespace trainmark
