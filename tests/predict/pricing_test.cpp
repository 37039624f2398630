#include "predict/pricing.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/json.h"
#include "predict/recording.h"

namespace trainmark {
namespace {

/// 1e12 FLOPs and 1e9 bytes a second at any size; links have 1e8 and the network 1e7.
Speeds round_speeds() {
  Speeds speeds;
  for (const auto& [name, rate] : {std::pair("product bf16", 1e12),
                                   {"attention bf16 64", 1e12},
                                   {"streamed fp32", 1e9},
                                   {"link", 1e8},
                                   {"network", 1e7}}) {
    speeds.curves[name].points = {{1, rate}};
  }
  return speeds;
}

const PricingConstants kRound{
    .view_share = 0.5, .attention_backward_share = 1, .interference = 0.25};

Operation operation(const char* row) { return read_operation(Json::parse(row)); }

const char* const kSecondOfKernels = R"(["streamed", "", "bf16", [1], 1e9, 1])";

StepTime time_of(std::initializer_list<const char*> rows, const Speeds& speeds = round_speeds()) {
  StepRecord record;
  RecordedPhase& phase = record.phases.emplace_back();
  for (const char* row : rows) phase.operations.push_back(operation(row));
  return price_step(record, speeds, 1, 1, kRound);
}

TEST(RateCurve, IsALineInTheLogarithmLevelAboveAndOfConstantTimeBelow) {
  const RateCurve curve{{{100, 10}, {10'000, 30}}};
  EXPECT_DOUBLE_EQ(curve.rate_at(1000), 20);
  EXPECT_DOUBLE_EQ(curve.rate_at(1e9), 30);
  EXPECT_DOUBLE_EQ(1 / curve.rate_at(1), 100 / curve.rate_at(100));
}

TEST(Pricing, AProductTakesTheLongerOfItsArithmeticAndItsBytes) {
  EXPECT_DOUBLE_EQ(time_of({R"(["product", "", "bf16", [1, 6400, 6400, 1e5], 1e9, 1])"}).seconds,
                   8.192);
  EXPECT_DOUBLE_EQ(time_of({R"(["product", "", "bf16", [1, 64, 64, 64], 2e9, 3])"}).seconds, 6);
}

TEST(Pricing, AttentionsBackwardPassHasFiveProductsForTheForwardsTwo) {
  EXPECT_DOUBLE_EQ(time_of({R"(["attention", "", "bf16", [1e3, 1e3, 1e4, 50], 1, 1])"}).seconds, 2);
  EXPECT_DOUBLE_EQ(
      time_of({R"(["attention-backward", "", "bf16", [1e3, 1e3, 1e4, 50], 1, 1])"}).seconds, 5);
}

TEST(Pricing, AnUnknownOperationIsPricedByItsBytesAndCounted) {
  const StepTime time = time_of({R"(["unknown", "mine::scan", "fp32", [1], 5e8, 4])"});
  EXPECT_DOUBLE_EQ(time.seconds, 2);
  EXPECT_EQ(time.unknown_count, 4);
  EXPECT_THAT(time.unknown_names, testing::ElementsAre("mine::scan"));
}

TEST(Pricing, AFormatWithoutACurveIsNamed) {
  EXPECT_EQ(time_of({R"(["product", "", "fp8", [1, 64, 64, 64], 1, 1])"}).missing_curve,
            "product fp8");
}

TEST(Pricing, TheHostIsAFloorOnAGpuAndAddsOnACpu) {
  Speeds speeds = round_speeds();
  speeds.launch_seconds = 0.5;
  const char* views = R"(["host", "", "", [], 0, 10])";
  EXPECT_DOUBLE_EQ(time_of({kSecondOfKernels}, speeds).seconds, 1);
  EXPECT_DOUBLE_EQ(time_of({kSecondOfKernels, views}, speeds).seconds, 3);
  EXPECT_DOUBLE_EQ(time_of({kSecondOfKernels, views}, speeds).host_wait, 2);
  speeds.is_gpu = false;
  EXPECT_DOUBLE_EQ(time_of({kSecondOfKernels, views}, speeds).seconds, 4);
}

TEST(Pricing, CollectivesHideBehindKernelsButForOneUnlessTheyAreAwaited) {
  // Each sends half of its bytes, in 0.1 s.
  EXPECT_DOUBLE_EQ(
      time_of({kSecondOfKernels, R"(["all-gather", "awaited", "", [2, 1], 2e7, 5])"}).seconds, 1.5);
  EXPECT_DOUBLE_EQ(time_of({kSecondOfKernels, R"(["all-gather", "", "", [2, 1], 2e7, 5])"}).seconds,
                   1 + 0.1 + 0.25 * 0.4);
  EXPECT_DOUBLE_EQ(
      time_of({kSecondOfKernels, R"(["all-gather", "", "", [2, 1], 2e7, 50])"}).seconds, 5 + 0.25);
}

TEST(Pricing, GroupsThatSpanNodesShareTheNetwork) {
  EXPECT_FALSE(time_of({R"(["all-reduce", "", "", [8, 1], 8e7, 1])"}).crosses_nodes);
  EXPECT_DOUBLE_EQ(time_of({R"(["all-reduce", "", "", [16, 1], 16e7, 1])"}).seconds, 2 * 15);
  // Eight groups of two, with one device of each in a node.
  EXPECT_DOUBLE_EQ(time_of({R"(["all-reduce", "", "", [2, 8], 1e7, 1])"}).seconds, 8);
}

TEST(Pricing, APipelineHasItsSlowestStageAndABubble) {
  StepRecord record{.stages = 4};
  const Operation second = operation(kSecondOfKernels);
  record.phases.push_back({"forward", Repeat::first_micro_batch, 0, {second}});
  record.phases.push_back({"forward", Repeat::first_micro_batch, 3, {second, second}});
  EXPECT_DOUBLE_EQ(price_step(record, round_speeds(), 1, 8, kRound).seconds, 2 * (8 + 3));
}

/// A layer moves 1e9 bytes a sample each way. The update moves 1e9 a layer in one operation, and
/// the last of two micro-batches averages over 16 devices.
Trace trace_of(int64_t layers, int64_t batch) {
  Trace trace{.layers = layers, .batch = batch};
  Operation layer = operation(kSecondOfKernels);
  Operation update = layer;
  layer.bytes.fixed *= static_cast<double>(batch);
  update.bytes.fixed *= static_cast<double>(layers);
  for (const int64_t micro_batch : {1, 2}) {
    for (const char* phase : {"forward", "backward"}) {
      trace.work.push_back({phase, micro_batch, 0, std::vector(layers, layer)});
    }
  }
  trace.work.back().operations.push_back(
      operation(R"(["all-reduce", "awaited", "", [16, 1], 16e7, 1])"));
  trace.work.push_back({"update", 0, 0, {update}});
  // The first step traced also makes the optimizer's state.
  if (batch == 2) trace.work.back().operations.push_back(layer);
  return trace;
}

StepRecord record_of_ten_layers() {
  return record_of({trace_of(3, 2), trace_of(3, 3), trace_of(4, 2), trace_of(4, 3)}, 10,
                   TrainingPoint(Properties{{"parallel", "fsdp"}, {"devices", "16"}}), 0);
}

TEST(Recording, ShortTracesGiveAnyDepthBatchAndAccumulation) {
  const StepRecord stored = Json(record_of_ten_layers()).get<StepRecord>();
  for (const int64_t accumulate : {1, 2, 5}) {
    EXPECT_NEAR(price_step(stored, round_speeds(), 7, accumulate, kRound).seconds,
                static_cast<double>(accumulate) * 2 * 10 * 7 + 10 + 30, 1e-6);
  }
}

TEST(Recording, FewerDevicesHaveSmallerGroupsAndLargerShards) {
  const StepRecord record = resized(record_of_ten_layers(), parse_layout("fsdp"), 16, 4);
  EXPECT_NEAR(price_step(record, round_speeds(), 1, 1, kRound).seconds,
              20 + 4 * 10 + 2 * 0.75 * 1.6, 1e-6);
}

TEST(DeviceSpeeds, ANodeIsAsLargeAsMeasuredOnlyAcrossNodesOrForAnUnknownCard) {
  DeviceModel device = choose_device_model("h100");
  EXPECT_EQ(devices_per_node(device), 8);

  Speeds& measured = device.calibrated.emplace(round_speeds());
  measured.node_devices = 2;
  EXPECT_EQ(devices_per_node(device), 2);

  measured.curves.erase("network");
  EXPECT_EQ(devices_per_node(device), 8);
  EXPECT_EQ(speeds_of(device).value_or(measured).node_devices, 8);
  measured.node_devices = 16;
  EXPECT_EQ(devices_per_node(device), 16);

  measured.node_devices = 2;
  device.products = {"a card that is in no table"};
  EXPECT_EQ(devices_per_node(device), 2);
}

TEST(DeviceSpeeds, NoGpuOfTheTableIsFasterThanItsDataSheet) {
  for (const DeviceModel& gpu : device_models()) {
    const Speeds speeds = speeds_of(gpu).value_or(Speeds());
    for (const auto& [format, tflops] : gpu.tflops) {
      EXPECT_LT(speeds.curves.at("product " + format).top_rate(), 1e12 * tflops) << gpu.name;
      EXPECT_GT(speeds.curves.at("product " + format).top_rate(), 0.3e12 * tflops) << gpu.name;
      EXPECT_LT(speeds.curves.at("streamed fp32").top_rate(), gpu.memory_bandwidth) << gpu.name;
      EXPECT_LT(speeds.curves.at("link").top_rate(), gpu.link_bandwidth) << gpu.name;
    }
  }
}

}  // namespace
}  // namespace trainmark
