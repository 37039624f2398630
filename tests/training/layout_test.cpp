#include <gmock/gmock.h>

#include "refusal.h"
#include "training/axes.h"
#include "training/point.h"

namespace trainmark {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string read_layout(std::string_view text) { return find_axis("parallel")->read(text); }

TEST(Layouts, HaveOneSpelling) {
  EXPECT_EQ(read_layout(" TP2 + FSDP "), "fsdp+tp2");
  EXPECT_EQ(read_layout("tp04"), "tp4");
  EXPECT_EQ(read_layout("Auto"), "auto");
  EXPECT_EQ(read_layout("none"), "none");
  EXPECT_EQ(read_layout("Zero3"), "zero3");
  EXPECT_EQ(read_layout("tp2+ep4+cp2+pp2+hsdp8"), "hsdp8+pp2+cp2+ep4+tp2");
}

TEST(Layouts, DivideTheDevicesAndCountEachBatchOnce) {
  const auto degrees = [](std::string_view name, int64_t devices) {
    const Layout layout = parse_layout(name).on(devices);
    const TrainingPoint point(
        {{"parallel", std::string(name)}, {"devices", std::to_string(devices)}});
    return std::vector{layout.replicate, layout.shard, point.replicas()};
  };
  EXPECT_THAT(degrees("hsdp4", 8), ElementsAre(2, 4, 8));
  EXPECT_THAT(degrees("hsdp2+pp2", 16), ElementsAre(4, 2, 8));
  EXPECT_THAT(degrees("pp2+cp2+tp2", 8), ElementsAre(0, 0, 1));
  EXPECT_THAT(degrees("fsdp+cp2", 2), ElementsAre(0, 1, 1));
  EXPECT_THAT(degrees("fsdp+ep2", 8), ElementsAre(0, 4, 8));
}

TEST(Layouts, ThatDoNotExistAreRefused) {
  for (const char* text : {"", "+", "tp", "tp1", "tp-2", "tp2x", "tp99999999999999999999", "zero4",
                           "ddp+fsdp", "tp2+tp2", "zero3+tp2", "none+tp2", "fsdp+", "hsdp", "pp1",
                           "ddp+hsdp2", "hsdp2+fsdp", "zero1+pp2"}) {
    EXPECT_THROW(static_cast<void>(read_layout(text)), InputError) << text;
  }
}

TEST(Layouts, ThatAreMisspeltGetASuggestion) {
  EXPECT_THAT(refusal_of([] { return read_layout("fsdq"); }), HasSubstr("did you mean \"fsdp\""));
}

TEST(Layouts, LeaveTheRemainingDevicesToTheirDataParallelPart) {
  const auto degrees = [](const char* name, int64_t devices) {
    const Layout layout = parse_layout(name).on(devices);
    EXPECT_EQ(layout.name(), name);
    return std::vector{layout.replicate, layout.shard, layout.tensor, layout.zero_stage};
  };
  EXPECT_THAT(degrees("none", 1), ElementsAre(0, 0, 0, 0));
  EXPECT_THAT(degrees("ddp", 1), ElementsAre(1, 0, 0, 0));
  EXPECT_THAT(degrees("zero2", 4), ElementsAre(4, 0, 0, 2));
  EXPECT_THAT(degrees("tp4", 4), ElementsAre(0, 0, 4, 0));
  EXPECT_THAT(degrees("ddp+tp2", 6), ElementsAre(3, 0, 2, 0));
}

TEST(TrainingPoint, CountsASampleOnceForEachReplica) {
  const TrainingPoint point(
      {{"batch", "3"}, {"accumulate", "5"}, {"devices", "8"}, {"parallel", "fsdp+tp4"}});
  EXPECT_EQ(point.samples_per_step(), 3 * 5 * 2);
}

}  // namespace
}  // namespace trainmark
