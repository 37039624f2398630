#include <gmock/gmock.h>

#include "base/text.h"
#include "frontend/model/shared_describe.h"
#include "interop/optimum/optimum_suite.h"
#include "refusal.h"

namespace trainmark {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Words = std::vector<std::string>;

class Optimum : public testing::Test {
 protected:
  Optimum() {
    write("base.yaml",
          "defaults: [benchmark, {backend: pytorch}, {launcher: process}, {scenario: training}]\n"
          "backend: {model: gpt2, device: cuda, device_ids: 0, no_weights: true}\n"
          "launcher: {device_isolation: true}\n");
  }

  Path write(const std::string& name, const std::string& text) {
    make_folder((folder_.path() / name).parent_path());
    write_file(folder_.path() / name, text);
    return folder_.path() / name;
  }

  /// In an override, "T." is short for "scenario.training_arguments.".
  Suite expand(Words overrides) {
    for (std::string& word : overrides)
      word = replace_all(word, "T.", "scenario.training_arguments.");
    return OptimumStudy(folder_.path() / "base.yaml", overrides, true)
        .make_suite({}, describe_blindly);
  }

  /// The axis's value, or else why the trial cannot run.
  std::string axis(const std::string& name, const Words& overrides) {
    const Trial trial = expand(overrides).trials.at(0);
    return trial.verdict == Outcome::planned ? trial.parameters.get(name) : trial.reason.cause;
  }

  std::string refusal(const std::string& text, const Words& overrides = {}) {
    return refusal_of([&] { return OptimumStudy(write("main.yaml", text), overrides, true); });
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(Optimum, DefaultsMergeInOrderAndAnOverrideActsAtTheEarlierPlace) {
  write("late.yaml", "name: late\nbackend: {seed: 1}");
  write("extras/big.yaml", "size: 9");
  const Path file = write("main.yaml",
                          "defaults: [base, _self_, late, {extras: big}, {override launcher: "
                          "torchrun}]\nname: own\nbackend: {task: fill-mask}");
  HydraConfig config = HydraJobs(file, {}, false).config(0);
  EXPECT_EQ(config.read("name").text(), "late");
  EXPECT_EQ(config.read("backend.task").text(), "fill-mask");
  EXPECT_EQ(config.read("backend.model").text(), "gpt2");
  EXPECT_EQ(config.read("launcher.name").text(), "torchrun");
  EXPECT_EQ(config.read("launcher.device_isolation").text(), "true");
  EXPECT_EQ(config.read("extras.size").text(), "9");
}

TEST_F(Optimum, InterpolationSeesTheJobsOverrides) {
  const Path file = write("main.yaml", R"(
a: {n: 1, m: "${.n}"}
b: x${a.m}-${oc.env:SET_NOWHERE,${a.n}}-\${c}
c: ${hydra.job.override_dirname})");
  HydraJobs jobs(file, {"+z='p,q'", "a.n=range(2,7,2)"}, true);
  ASSERT_EQ(jobs.size(), 3);
  EXPECT_EQ(jobs.config(2).read("b").text(), "x6-6-${c}");
  EXPECT_EQ(jobs.config(0).read("c").text(), "+z='p,q',a.n=2");
  EXPECT_EQ(jobs.config(0).read("z").text(), "p,q");
}

TEST_F(Optimum, CirclesAndExpansionsWithoutEndAreRefused) {
  EXPECT_THAT(refusal("defaults: [main]"), HasSubstr("includes itself"));
  EXPECT_THAT(refusal("defaults: [base]\nname: ${name}"), HasSubstr("refers to itself"));
  std::string laughs = "defaults: [base]\nname: ${a30}\na0: ''\n";
  for (int n = 1; n <= 30; ++n) laughs += fmt::format("a{0}: ${{a{1}}}${{a{1}}}\n", n, n - 1);
  EXPECT_THAT(refusal(laughs), HasSubstr("without end"));
  EXPECT_THAT(refusal("defaults: [base]", {"+a=range(999)", "+b=range(999)"}),
              HasSubstr("the limit is 10,000"));
}

TEST_F(Optimum, AMisspeltKeyIsShownInItsPlace) {
  const std::string error = refusal("defaults: [base]\nbackend:\n  torch_dtyp: float16");
  EXPECT_THAT(error, HasSubstr("main.yaml:3:3"));
  EXPECT_THAT(error, HasSubstr("did you mean \"torch_dtype\"?"));
}

TEST_F(Optimum, KeysBecomeAxes) {
  EXPECT_EQ(axis("precision", {}), "fp32");
  EXPECT_EQ(axis("precision", {"T.bf16=true"}), "bf16-mixed");
  EXPECT_EQ(axis("precision", {"backend.allow_tf32=true"}), "tf32");
  EXPECT_EQ(axis("checkpointing", {"T.gradient_checkpointing=true"}), "on");
  EXPECT_EQ(axis("optimizer", {"T.optim=adamw_bnb_8bit", "T.learning_rate=1"}), "adamw-8bit");
  EXPECT_EQ(axis("parallel", {"launcher=torchrun", "T.fsdp=full_shard auto_wrap"}), "fsdp");
  EXPECT_EQ(axis("lora-targets", {"backend.peft_type=LORA",
                                  "backend.peft_config={r:4,target_modules:[q_proj,v_proj]}"}),
            "q_proj,v_proj");
  EXPECT_EQ(axis("new-tokens", {"scenario=inference"}), "100");
  write("zero.json", R"({"zero_optimization": {"stage": 2}, "bf16": {"enabled": "auto"}})");
  EXPECT_EQ(axis("parallel", {"launcher=torchrun", "T.deepspeed=zero.json"}), "zero2");
}

TEST_F(Optimum, TheTrainersStepsWinAndIncludeTheWarmUp) {
  EXPECT_EQ(expand({}).workloads.at(0).steps, 100);
  const Workload workload = expand({"scenario.max_steps=90", "T.max_steps=50"}).workloads.at(0);
  EXPECT_EQ(workload.steps, 10);
  EXPECT_EQ(workload.warmup, 40);
}

TEST_F(Optimum, WhatChangesTheMeasurementIsNeverIgnored) {
  for (const std::string key :
       {"backend.to_bettertransformer=true", "backend.peft_type=IA3", "backend.device=mps",
        "backend.torch_dtype=auto", "backend.task=text-to-image", "launcher.numactl=true",
        "backend.quantization_scheme=bnb", "backend.model_kwargs.revision=v2", "T.optim=lion_8bit",
        "T.do_eval=true", "T.fsdp=shard_grad_op",
        "T.deepspeed.zero_optimization.offload_param.device=cpu"}) {
    EXPECT_THAT(axis("model", {key}), HasSubstr(key.substr(2))) << key;
  }
  EXPECT_THAT(axis("model", {"backend=onnxruntime"}), HasSubstr("backend.name=onnxruntime"));
  EXPECT_THAT(axis("model", {"backend=vllm"}), HasSubstr("backend.name=vllm"));
}

TEST_F(Optimum, ASweptKeyThatIsNoAxisStillTellsTrialsApart) {
  const Suite suite =
      expand({"backend.intra_op_num_threads=1,2", "T.per_device_train_batch_size=1,4"});
  Words threads;
  for (const Trial& trial : suite.trials) {
    threads.push_back(trial.parameters.get("backend.intra_op_num_threads") +
                      suite.workloads.at(trial.workload).variables.get("OMP_NUM_THREADS"));
  }
  EXPECT_THAT(threads, ElementsAre("11", "11", "22", "22"));
  EXPECT_EQ(suite.trials[0].cell, suite.trials[1].cell);
  EXPECT_NE(suite.trials[0].cell, suite.trials[2].cell);
}

TEST_F(Optimum, AContextThatOneJobCannotHaveLeavesTheOthers) {
  const OptimumStudy study(write("main.yaml", "defaults: [base]"),
                           {"scenario.dataset_shapes.sequence_length=8,64"}, true);
  const Suite suite = study.make_suite({}, [](const std::vector<ModelWorkload>& models) {
    Inventory inventory = describe_blindly(models);
    inventory.models.at(0).max_context = 32;
    return inventory;
  });
  EXPECT_EQ(suite.trials.at(0).verdict, Outcome::planned);
  EXPECT_THAT(suite.trials.at(1).reason.cause, HasSubstr("longer than the 32"));
}

TEST_F(Optimum, AnAppendedGroupWinsAndADeletedOneIsGone) {
  write("study/half.yaml",
        "# @package _global_\ndefaults: [{override /launcher: torchrun}]\nbackend: {model: bert}");
  write("more/sizes/big.yaml", "size: 9");
  EXPECT_EQ(axis("model", {"+study=half"}), "bert");
  EXPECT_EQ(axis("devices", {"+study=half"}), "2");
  const Path file = write("main.yaml", "defaults: [base, {more/sizes: big}]");
  EXPECT_TRUE(is_override("~more/sizes"));
  EXPECT_FALSE(HydraJobs(file, {"~more/sizes"}, false).config(0).has("more.sizes.size"));
  EXPECT_THAT(refusal("defaults: [base]", {"~backend.model=bert"}), HasSubstr("is gpt2"));
}

TEST_F(Optimum, AKeyWithoutEffectInAJobDoesNotStopIt) {
  const std::string mode = "backend.torch_compile_config.mode=max-autotune";
  EXPECT_EQ(axis("model", {mode, "backend.peft_config.use_rslora=true"}), "gpt2");
  EXPECT_THAT(axis("model", {mode, "backend.torch_compile=true"}), HasSubstr(mode));
  EXPECT_EQ(axis("model", {"scenario=inference", "scenario.call_kwargs.steps=4"}), "gpt2");
  EXPECT_THAT(axis("model", {"backend=llama_cpp", "backend.filename=a"}),
              HasSubstr("only PyTorch"));
  EXPECT_EQ(expand({}).trials.at(0).name, "base");
}

TEST(HydraValues, AreWhatHydrasGrammarGives) {
  const Properties cases{{"range(0,1,0.25)", "0.0|0.25|0.5|0.75"},
                         {"range(3,-1,-2)", "3|1"},
                         {"range(start=1, stop=3)", "1|2"},
                         {"int(range(0.0,2.0))", "0|1"},
                         {"sort(10,9,reverse=true)", "10|9"},
                         {"sort([3,1])", "[1,3]"},
                         {"tag(log,choice(a,b))", "a|b"},
                         {"float(1),str(1),bool(0)", "1.0|'1'|false"},
                         {"glob(*,exclude=[b*])", "a|c"},
                         {R"(a\,b,'c,d',[e,f],g(h))", R"(a\,b|'c,d'|[e,f]|g(h))"}};
  for (const auto& [typed, values] : cases) {
    EXPECT_EQ(join(expand_values(typed, {"c", "big", "a"}), "|"), values);
  }
  EXPECT_EQ(read_value(R"(a\,b\ c)", {}).text(), "a,b c");
  EXPECT_EQ(read_value(R"('it\'s')", {}).text(), "it's");
  EXPECT_EQ(read_value("{a:{b:x:y}}", {})["a"]["b"].text(), "x:y");
  for (const char* wrong : {"interval(0,1)", "range(1,1)", "range(0,9,0)", "int(a)", "'a"}) {
    EXPECT_THROW(static_cast<void>(expand_values(wrong, {})), InputError) << wrong;
  }
}

}  // namespace
}  // namespace trainmark
