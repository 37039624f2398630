#include <gmock/gmock.h>

#include "base/json.h"
#include "base/text.h"
#include "training/axes.h"
#include "training/newer_axes.h"
#include "training/point.h"

namespace trainmark {
namespace {

TEST(AxisTable, EachDefaultIsAValueOfItsAxisAndIsWhatAbsenceMeans) {
  const ModelFacts model{.attention = "sdpa"};
  Properties defaults{{"device", "cuda"}};
  for (const Axis& axis : axis_table()) {
    const std::string value = axis.default_in({model, defaults});
    if (value.empty()) continue;  // This model has no images and no sound.
    EXPECT_EQ(axis.read(value), value) << axis.name;
    EXPECT_FALSE(contains(axis.describe(), "{")) << axis.name;
    defaults.set(axis.name, value == "auto" && axis.type == AxisType::layout ? "none" : value);
  }
  EXPECT_EQ(defaults.get("precision"), "bf16");
  EXPECT_EQ(without_implied_axes(defaults), (Properties{{"device", "cuda"}}));
}

TEST(AxisTable, AValueThatIsNotImpliedStaysPartOfATrialsIdentity) {
  const Properties parameters{
      {"device", "cpu"}, {"precision", "bf16"}, {"compile", "on"}, {"seq", "8"}};
  EXPECT_EQ(without_implied_axes(parameters), parameters);
}

TEST(AxisTable, TheWorkerIsSentEveryAxisInItsType) {
  const Json sent = axes_for_worker({{"batch", "auto"},
                                     {"lora-rank", "4"},
                                     {"compile", "on"},
                                     {"method", "lora"},
                                     {"devices", "8"},
                                     {"parallel", "fsdp+tp2"}});
  EXPECT_EQ(sent.size(), axis_table().size() + 1);
  EXPECT_EQ(
      dump_json({sent["batch"], sent["lora_rank"], sent["compile"], sent["method"], sent["seq"]}),
      R"([null,4,true,"lora",null])");
  EXPECT_EQ(
      dump_json(sent["layout"]),
      R"({"replicate":0,"shard":4,"pipeline":0,"context":0,"expert":0,"tensor":2,"zero_stage":0})");
}

TEST(AxisTable, RecipesHaveOneSpelling) {
  const auto read = [](const char* axis, const char* value) {
    return find_axis(axis)->read(value);
  };
  EXPECT_EQ(read("checkpointing", "Every-04"), "every4");
  EXPECT_EQ(read("checkpointing", "every1"), "on");
  EXPECT_EQ(read("lora-dropout", ".10"), "0.1");
  EXPECT_EQ(read("lora-dropout", "0.0"), "0");
  for (const char* wrong : {"every0", "every", "every2x"}) {
    EXPECT_THROW(read("checkpointing", wrong), InputError) << wrong;
  }
  for (const char* wrong : {"1", "10", "-0.1", "nan"}) {
    EXPECT_THROW(read("lora-dropout", wrong), InputError) << wrong;
  }
  EXPECT_EQ(axes_for_worker({{"checkpointing", "every4"}})["checkpointing"], "every4");
}

TEST(AxisTable, ANewValueOfAnOldAxisNeedsTheNewerFormat) {
  const auto is_newer = [](const char* axis, const char* value) {
    return needs_newer_axes({.parameters = {{axis, value}}, .kind = WorkloadKind::model});
  };
  // A program that knows only the first format would run this one as "off".
  EXPECT_TRUE(is_newer("checkpointing", "selective"));
  EXPECT_TRUE(is_newer("precision", "fp8"));
  EXPECT_TRUE(is_newer("parallel", "fsdp+cp2"));
  EXPECT_FALSE(is_newer("parallel", "fsdp+tp2"));
  EXPECT_FALSE(is_newer("loss", "default"));
}

}  // namespace

}  // namespace trainmark
