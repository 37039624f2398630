#include "predict/calibration.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/json.h"
#include "training/device_file.h"

namespace trainmark {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::StartsWith;

/// What healthy H100s would send: these tests stand in for nodes that are absent.
struct Cluster {
  Cluster(int nodes, int per_node) {
    event = Json::object({{"per_node", per_node}});
    for (int rank = 0; rank < nodes * per_node; ++rank) {
      event["ranks"].push_back(Json::parse(R"({
          "product": "NVIDIA H100 80GB HBM3", "memory_bytes": 8e10, "capability": 90,
          "compute_units": 132, "links": [],
          "curves": {"product bf16": [[4e12, 7e14]], "product fp32": [[4e12, 5e13]],
                     "attention bf16 128": [[16384, 6e14]], "streamed fp32": [[1e9, 3e12]]},
          "launching": {"seconds": 0.01, "work": [{"phase": "forward", "operations": [
              ["streamed", "", "fp32", [1], 64, 1000]]}]}})"));
      event["ranks"].back()["node"] = "n" + std::to_string(rank / per_node);
    }
  }

  void set_rate(int rank, const char* curve, double rate) {
    event["ranks"][rank]["curves"][curve][0][1] = rate;
  }

  /// Each with its next, round a ring.
  void add_ring(const char* kind, const std::vector<double>& rates) {
    for (size_t at = 0; at < rates.size(); ++at) {
      Json link =
          Json::object({{"kind", kind}, {"ranks", Json::array({at, (at + 1) % rates.size()})}});
      link["curve"].push_back(Json::array({2.6e8, rates[at]}));
      event["ranks"][at]["links"].push_back(link);
    }
  }

  [[nodiscard]] Calibration judged() const { return judge_calibration(event, "", {}); }

  [[nodiscard]] std::vector<std::string> warnings() const {
    std::vector<std::string> lines;
    for (const Notice& each : judged().warnings) lines.push_back(each.cause);
    return lines;
  }

  Json event;
};

TEST(Calibration, HealthyCardsGetNoWarningAndAFileThatReadsBack) {
  Cluster cluster(1, 4);
  cluster.set_rate(1, "product bf16", 6.6e14);
  cluster.add_ring("pair", {3e11, 2.9e11, 3.1e11, 3e11});
  EXPECT_THAT(cluster.warnings(), IsEmpty());
  const DeviceModel read = read_device_file(write_device_file(cluster.judged().device, {}), "f");
  const Speeds speeds = read.calibrated.value_or(Speeds());
  EXPECT_DOUBLE_EQ(speeds.curves.at("product bf16").top_rate(), 7e14);
  EXPECT_NEAR(speeds.launch_seconds, 1e-5, 1e-12);
  EXPECT_TRUE(read.has_bf16 && !read.is_cpu && read.capability == 90);
}

TEST(Calibration, ACardBelowItsNeighboursIsNamedAndKeptOutOfTheFile) {
  Cluster cluster(2, 2);
  cluster.set_rate(0, "product bf16", 3.5e14);
  EXPECT_THAT(
      cluster.warnings(),
      ElementsAre("GPU 0 of node n0 is slow in matrix products: only 50% of the others' speed"));
  EXPECT_EQ(value_of(cluster.judged().metrics, "product_tflops"), 700);
}

TEST(Calibration, ACardAloneIsHeldAgainstItsKind) {
  Cluster cluster(1, 1);
  cluster.set_rate(0, "streamed fp32", 1e12);
  EXPECT_THAT(cluster.warnings(),
              ElementsAre(testing::MatchesRegex(
                  "GPU 0 is slow in memory: only 3.% of the usual speed of h100")));
}

TEST(Calibration, TheNodeThatIsSlowWithBothItsNeighboursIsNamed) {
  Cluster cluster(4, 1);
  cluster.add_ring("network", {4e10, 1e10, 1e10, 4e10});
  EXPECT_THAT(cluster.warnings(), ElementsAre(StartsWith("the network of node n2: only 25%")));
  EXPECT_EQ(value_of(cluster.judged().metrics, "network_bandwidth"), 40);
}

TEST(Calibration, OneSlowPairIsTheFaultOfItsLink) {
  Cluster cluster(1, 4);
  cluster.add_ring("pair", {3e11, 1e11, 3e11, 3e11});
  EXPECT_THAT(cluster.warnings(),
              ElementsAre(StartsWith("the link between GPU 1 and GPU 2: only 33%")));
}

}  // namespace
}  // namespace trainmark
