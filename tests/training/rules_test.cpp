#include "training/rules.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "training/device_table.h"

namespace trainmark {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

ModelFacts llama(int64_t kv_heads = 8) {
  return {.heads = 32, .kv_heads = kv_heads, .has_tp_plan = true};
}

Inventory machine(size_t gpus = 0) {
  return {.versions = {{"peft", "1"}, {"bitsandbytes", "1"}},
          .gpus = std::vector<GpuFacts>(gpus),
          .bf16 = gpus > 0};
}

std::string why_on(const Properties& parameters, const Target& target = {}) {
  const Objection objection = why_unsupported(TrainingPoint(parameters), target);
  return objection ? objection->line() : "it works";
}

std::string why(const Properties& parameters, const ModelFacts& model = llama(),
                const Inventory& inventory = machine()) {
  return why_on(parameters, target_of(model, inventory));
}

std::vector<std::string> auto_layouts(int devices, const ModelFacts& model, Properties parameters,
                                      const Inventory& inventory) {
  parameters.set("devices", std::to_string(devices));
  std::vector<std::string> names;
  for (const Layout& layout : valid_layouts(TrainingPoint(parameters), target_of(model, inventory)))
    names.push_back(layout.name());
  return names;
}

TEST(AutoLayouts, AreEveryWayToDivideDevicesAndHeads) {
  EXPECT_THAT(auto_layouts(1, llama(), {}, machine()), ElementsAre("none"));
  EXPECT_THAT(auto_layouts(2, llama(), {}, machine()), ElementsAre("ddp", "fsdp", "tp2"));
  EXPECT_THAT(auto_layouts(3, llama(), {}, machine()), ElementsAre("ddp", "fsdp"));
  EXPECT_THAT(
      auto_layouts(8, llama(), {}, machine()),
      ElementsAre("ddp", "fsdp", "ddp+tp2", "fsdp+tp2", "ddp+tp4", "fsdp+tp4", "tp8", "hsdp4"));
  EXPECT_THAT(auto_layouts(4, llama(2), {}, machine()),
              ElementsAre("ddp", "fsdp", "ddp+tp2", "fsdp+tp2", "hsdp2"));
}

TEST(AutoLayouts, SuitTheModelAndTheMethod) {
  EXPECT_THAT(auto_layouts(2, {}, {}, machine()), ElementsAre("ddp", "fsdp"));
  EXPECT_THAT(auto_layouts(2, llama(), {{"method", "qlora"}}, machine()),
              ElementsAre("ddp", "fsdp"));
  EXPECT_THAT(auto_layouts(2, llama(), {{"optimizer", "adafactor"}}, machine()),
              ElementsAre("ddp"));
}

TEST(AutoLayouts, HaveOneOfEachFurtherKindWhereItSuits) {
  const ModelFacts mixtral{.layers = 32,
                           .heads = 32,
                           .kv_heads = 8,
                           .has_tp_plan = true,
                           .experts = 8,
                           .splits_context = true};
  const auto beyond_tensors = [&](int devices, const Properties& parameters) {
    auto names = auto_layouts(devices, mixtral, parameters, machine());
    std::erase_if(names,
                  [](const std::string& name) { return name.find("tp") != std::string::npos; });
    return names;
  };
  EXPECT_THAT(beyond_tensors(2, {{"seq", "4096"}}), ElementsAre("ddp", "fsdp", "fsdp+ep2"));
  EXPECT_THAT(beyond_tensors(2, {{"seq", "8192"}, {"accumulate", "4"}}),
              ElementsAre("ddp", "fsdp", "pp2", "fsdp+cp2", "fsdp+ep2"));
  EXPECT_THAT(beyond_tensors(64, {{"seq", "16384"}, {"accumulate", "8"}}),
              ElementsAre("ddp", "fsdp", "hsdp8", "fsdp+pp4", "fsdp+cp4", "fsdp+ep8"));
}

TEST(AutoLayouts, CanOffloadWhatIsAsked) {
  EXPECT_THAT(auto_layouts(1, llama(), {{"offload", "all"}}, machine()), ElementsAre("fsdp"));
  EXPECT_THAT(auto_layouts(4, llama(), {{"offload", "all"}}, machine()),
              ElementsAre("fsdp", "fsdp+tp2", "hsdp2"));
  EXPECT_THAT(why({{"offload", "optimizer"}}),
              HasSubstr("zero2 needs the Python package deepspeed"));
}

TEST(AutoLayouts, LeaveOneRowToSayWhyNoneCanRun) {
  EXPECT_THAT(auto_layouts(4, llama(), {}, machine(2)), ElementsAre("ddp"));
  EXPECT_EQ(why({{"devices", "4"}}, llama(), machine(2)), "it needs 4 GPUs, and PyTorch sees 2");
}

TEST(Mixes, ThatCannotWorkSayWhy) {
  const std::vector<std::pair<Properties, std::string>> cases = {
      {{{"devices", "2"}, {"parallel", "none"}}, "need a layout"},
      {{{"devices", "4"}, {"parallel", "tp2"}}, "use ddp+tp2 or fsdp+tp2"},
      {{{"devices", "2"}, {"parallel", "fsdp+tp2"}}, "takes 4, 6"},
      {{{"devices", "3"}, {"parallel", "tp3"}}, "32 attention heads"},
      {{{"devices", "16"}, {"parallel", "tp16"}}, "8 key-value heads"},
      {{{"devices", "2"}, {"parallel", "tp2"}, {"method", "qlora"}}, "packed weights"},
      {{{"parallel", "fsdp"}, {"method", "gptq-lora"}}, "packed weights"},
      {{{"parallel", "fsdp"}, {"optimizer", "adamw-8bit"}}, "sharded weights"},
      {{{"parallel", "zero1"}, {"mode", "infer"}}, "for training"},
      {{{"devices", "2"}, {"parallel", "hsdp2"}}, "takes 4, 6"},
      {{{"devices", "3"}, {"parallel", "fsdp+cp2"}}, "takes 2, 4"},
      {{{"devices", "2"}, {"parallel", "pp2"}, {"mode", "infer"}}, "for training"},
      {{{"devices", "2"}, {"parallel", "pp2"}, {"loss", "chunked"}}, "in chunks"},
      {{{"devices", "2"}, {"parallel", "pp2"}, {"optimizer", "muon"}}, "it works"},
      {{{"devices", "2"}, {"parallel", "cp2"}, {"optimizer", "adafactor"}}, "sharded weights"},
      {{{"devices", "2"}, {"parallel", "cp2"}, {"seq", "15"}}, "use --seq 14"},
      {{{"devices", "2"}, {"parallel", "cp2"}, {"attention", "eager"}}, "use --attention sdpa"},
      {{{"devices", "16"}, {"parallel", "cp4+tp4"}}, "8 key-value heads"},
      {{{"devices", "2"}, {"parallel", "tp2"}, {"precision", "fp8"}}, "fp8's linear layers"},
      {{{"parallel", "zero1"}, {"optimizer", "muon"}}, "DeepSpeed flattens"},
      {{{"parallel", "none"}, {"offload", "all"}}, "use --parallel fsdp or zero3"},
      {{{"parallel", "fsdp"}, {"offload", "optimizer"}}, "use --parallel zero2"},
      {{{"parallel", "fsdp"}, {"offload", "all"}, {"precision", "fp16-mixed"}}, "scale the loss"},
      {{{"parallel", "zero3"}}, "pip install deepspeed"},
      {{{"method", "gptq-lora"}}, "pip install gptqmodel"},
      {{{"precision", "tf32"}}, "a CPU has no tf32"},
      {{{"attention", "flash_attention_2"}}, "needs a GPU"},
  };
  for (const auto& [parameters, words] : cases) EXPECT_THAT(why(parameters), HasSubstr(words));
  EXPECT_THAT(why({{"devices", "2"}, {"parallel", "tp2"}}, {.has_tp_plan = false}),
              HasSubstr("no tensor-parallel plan"));
}

TEST(Mixes, AreHeldAgainstTheModel) {
  const auto on_four = [](const char* layout, const ModelFacts& model) {
    return why({{"devices", "4"}, {"parallel", layout}}, model);
  };
  EXPECT_THAT(on_four("pp4", {.layers = 3}), HasSubstr("3 layers cannot fill 4 stages"));
  EXPECT_THAT(on_four("pp4", {.task = "seq2seq"}), HasSubstr("for causal language models"));
  EXPECT_THAT(on_four("cp4", {.splits_context = false}), HasSubstr("a part of a sequence"));
  EXPECT_THAT(on_four("ep4", {.experts = 0}), HasSubstr("no experts"));
  EXPECT_THAT(on_four("ep4", {.experts = 6}), HasSubstr("6 experts cannot be split among 4"));
}

TEST(Mixes, AreHeldAgainstTheGpu) {
  Inventory old = machine(1);
  old.bf16 = false;
  EXPECT_THAT(why({{"precision", "bf16-mixed"}}, llama(), old), HasSubstr("fp16-mixed"));
  EXPECT_THAT(why({{"precision", "bf16"}, {"attention", "flash_attention_2"}}, llama(), machine(1)),
              HasSubstr("pip install flash-attn"));
  EXPECT_THAT(why({{"precision", "fp32"}, {"attention", "flash_attention_2"}}, llama(), old),
              HasSubstr("use --precision fp16-mixed"));
  EXPECT_EQ(why({{"device", "cpu"}, {"devices", "4"}}, llama(), old), "it works");
}

TEST(Mixes, ForAnotherMachineAreNotHeldAgainstThisOne) {
  const Inventory elsewhere{.is_local = false};
  EXPECT_EQ(
      why({{"devices", "64"}, {"parallel", "zero3"}, {"precision", "tf32"}}, llama(), elsewhere),
      "it works");
}

TEST(Recipes, Fp8NeedsAGpuThatHasItAndTorchao) {
  const Properties fp8{{"device", "cuda"}, {"precision", "fp8"}};
  const auto on = [](const char* gpu) { return Target{.gpu_has_fp8 = target_gpu(gpu).has_fp8}; };
  EXPECT_EQ(why_on(fp8, on("a100-80gb")), "this GPU has no fp8; use --precision bf16");
  for (const char* gpu : {"l4", "h100", "mi300x"}) EXPECT_EQ(why_on(fp8, on(gpu)), "it works");
  EXPECT_THAT(why_on(fp8, {.packages = Properties()}), HasSubstr("pip install torchao"));
  EXPECT_THAT(why_on({{"precision", "fp8"}, {"method", "qlora"}}), HasSubstr("packed"));
}

TEST(Recipes, AChunkedLossIsForCausalModels) {
  EXPECT_EQ(why_on({{"loss", "chunked"}}, {.model = {.task = "causal-lm"}}), "it works");
  EXPECT_THAT(why_on({{"loss", "chunked"}}, {.model = {.task = "masked-lm"}}),
              HasSubstr("not masked-lm"));
}

}  // namespace
}  // namespace trainmark
