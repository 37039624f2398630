#include "training/device_table.h"

#include <gmock/gmock.h>

#include "refusal.h"

namespace trainmark {
namespace {

using testing::HasSubstr;

TEST(DeviceTable, KnowsADeviceByItsNameOrByItsDriversName) {
  EXPECT_EQ(choose_device_model("A100 80GB").name, "a100-80gb");
  EXPECT_EQ(choose_device_model("NVIDIA H100 80GB HBM3").name, "h100");
  EXPECT_EQ(choose_device_model("NVIDIA H100 PCIe").peak_flops("bf16"), 756e12);
  EXPECT_EQ(choose_device_model("mi250").peak_flops("fp16-mixed"), 181e12);
  EXPECT_EQ(choose_device_model("t4").peak_flops("bf16"), std::nullopt);
  EXPECT_FALSE(choose_device_model("Tesla V100-SXM2-32GB").has_bf16);
}

TEST(DeviceTable, DoesNotTakeANearNameForAKnownDevice) {
  for (const char* name : {"NVIDIA GeForce RTX 4090 Laptop GPU", "NVIDIA H800 PCIe", "NVIDIA GH200",
                           "NVIDIA A100-SXM4-40GB MIG 1g.5gb", "NVIDIA", ""}) {
    EXPECT_EQ(find_device_model(name), nullptr) << name;
  }
}

TEST(DeviceTable, GivesEveryNameToOneRow) {
  for (const DeviceModel& model : device_models()) {
    EXPECT_EQ(find_device_model(model.name), &model);
    for (const auto& name : model.products) EXPECT_EQ(find_device_model(name), &model) << name;
    for (const auto& name : model.aliases) EXPECT_EQ(find_device_model(name), &model) << name;
  }
}

TEST(DeviceTable, SuggestsNamesForAnAmbiguousOrUnknownOne) {
  EXPECT_THAT(refusal_of([] { return choose_device_model("a100"); }),
              HasSubstr("hint: name one of: a100-40gb, a100-80gb"));
  EXPECT_THAT(refusal_of([] { return choose_device_model("mi30x"); }),
              HasSubstr("did you mean \"mi300x\"?"));
}

}  // namespace
}  // namespace trainmark
