#include "predict/extrapolation.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace trainmark {
namespace {

/// A step in which each layer has 100 bytes of weights and keeps 10 of activations a sample. Layers
/// that have a neighbour on both sides also hold a buffer, as they do under FSDP.
Trace step(int64_t layers, int64_t batch) {
  Trace trace{.layers = layers, .batch = batch};
  const double weights = 100.0 * static_cast<double>(layers);
  const auto point = [&](int64_t gradients, int64_t activations) {
    return TracePoint{weights, static_cast<double>(gradients), 2 * weights,
                      static_cast<double>(activations)};
  };
  for (int64_t i = 0; i < layers; ++i) {
    trace.segments.push_back({"forward", 1, "stack", i, {point(0, 10 * batch * (i + 1))}});
  }
  for (int64_t i = layers - 1; i >= 0; --i) {
    const int64_t buffer = i > 0 && i < layers - 1 ? 300 : 0;
    const int64_t kept = 10 * batch * (i + 1);
    trace.segments.push_back({"backward",
                              1,
                              "stack",
                              i,
                              {point(100 * (layers - i - 1), kept + 5 * batch),
                               point(100 * (layers - i), kept + buffer)}});
  }
  // An update has a moment for each weight, so its moments cannot be matched between depths.
  trace.segments.push_back({"update", 0, "", std::nullopt, {}});
  for (int64_t i = 0; i < layers; ++i) {
    trace.segments.back().points.push_back(point(100 * layers, i == 1 ? 230 : 0));
  }
  return trace;
}

uint64_t peak_of(const Trace& trace) {
  double most = 0;
  for (const TraceSegment& segment : trace.segments) {
    for (const TracePoint& point : segment.points) {
      most = std::max(most, std::accumulate(point.begin(), point.end(), 0.0));
    }
  }
  return static_cast<uint64_t>(most);
}

TEST(Extrapolation, FewLayersAndBatchesGiveThePeakOfTheFullStepWhereverItLies) {
  for (const int64_t period : {1, 2}) {
    const Forecast forecast{extrapolate(
        {step(4, 2), step(4, 3), step(4 + period, 2), step(4 + period, 3)}, /*layers=*/40)};
    for (int64_t batch = 1; batch <= 200; ++batch) {
      ASSERT_EQ(forecast.peak(batch).count, peak_of(step(40, batch))) << batch;
    }
    EXPECT_EQ(forecast.fullest(1).name, "update");
    EXPECT_EQ(forecast.fullest(1).gradient_bytes, 4000);
    EXPECT_EQ(forecast.fullest(200).gradient_bytes, 0);
    EXPECT_EQ(forecast.fullest(200).optimizer_bytes, 8000);
  }
}

TEST(Extrapolation, AModelThatWasTracedWholeIsExtrapolatedInTheBatchOnly) {
  const Forecast forecast{extrapolate({step(2, 2), step(2, 3)}, 2)};
  for (const int64_t batch : {1, 7, 500}) {
    EXPECT_EQ(forecast.peak(batch).count, peak_of(step(2, batch)));
  }
}

TEST(Extrapolation, OneTraceIsNotEnough) {
  EXPECT_THROW(static_cast<void>(extrapolate({step(2, 2)}, 2)), Error);
}

TEST(LargestBlock, IsFoundThoughAtOneBatchItHasTheSizeOfAWeight) {
  const Trace two{.batch = 2, .sizes = {20, 200, 300}};
  const Trace three{.batch = 3, .sizes = {30, 300}};
  EXPECT_EQ(largest_block_per_sample(two, three), 100);
}

}  // namespace
}  // namespace trainmark
