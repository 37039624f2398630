#include "interop/optimum/optimum_job.h"

#include <algorithm>
#include <thread>

#include "base/text.h"
#include "os/yaml_file.h"

namespace trainmark {
namespace {

std::string trainer(std::string_view name) {
  return fmt::format("scenario.training_arguments.{}", name);
}

/// Each function reads the keys of one subject, and refuses the values that have no equal here.
class JobReader {
 public:
  JobReader(OptimumKeys& keys, const Path& folder) : keys_(keys), folder_(folder) {}

  OptimumJob read() {
    read_model();
    read_devices();
    read_environment();
    const std::string scenario = keys_.word("scenario.name");
    trains_ = scenario == "training";
    if (trains_) read_training();
    if (scenario == "inference") read_inference();
    read_precision();
    read_method();
    read_layout();
    pass_over_idle_keys();
    const std::string backend = keys_.word("backend.name");
    const bool is_exported = is_among(backend, {"onnxruntime", "openvino"});
    if (is_exported && !trains_) set("runtime", backend);
    if (is_exported && trains_) {
      keys_.refuse("backend.name", "only PyTorch trains here");
    } else if (!is_exported && backend != "pytorch") {
      keys_.refuse("backend.name",
                   "only PyTorch, ONNX Runtime and OpenVINO run here; give others a `cmd` entry");
    } else if (!trains_ && scenario != "inference") {
      keys_.refuse("scenario.name");
    } else {
      keys_.refuse_unread();
    }
    job_.refusal = keys_.refusal();
    return job_;
  }

 private:
  void set(const std::string& axis, const std::string& value) { job_.study.axes[axis] = {value}; }
  void set(const std::string& axis, int64_t value) { set(axis, std::to_string(value)); }

  /// What our name for the key's value is; empty if it is not set, or is refused.
  std::string translate(const std::string& key, const Properties& names) {
    const std::string word = keys_.word(key);
    if (!word.empty() && !names.has(word)) keys_.refuse(key);
    return names.get(word);
  }

  /// optimum-benchmark reads these only where another key turns them on.
  void pass_over_idle_keys() {
    const std::pair<const char*, const char*> switches[] = {
        {"backend.torch_compile_config", "backend.torch_compile"},
        {"backend.deepspeed_inference_config", "backend.deepspeed_inference"},
        {"launcher.numactl_kwargs", "launcher.numactl"}};
    for (const auto& [idle, key] : switches) {
      if (!keys_.is_on(key)) {
        keys_.pass_over(idle);
      } else if (std::string_view(key) != "backend.torch_compile") {
        keys_.refuse(key);
      }
    }
    if (keys_.word("backend.peft_type").empty()) keys_.pass_over("backend.peft_config");
    keys_.pass_over("scenario.call_kwargs");  // For diffusion, whose tasks are refused.
    const std::string& task = job_.study.task;
    if (task.empty()) return;
    const bool generates = task == "causal-lm" || task == "seq2seq";
    keys_.pass_over(generates ? "scenario.forward_kwargs" : "scenario.generate_kwargs");
  }

  void read_model() {
    if (!keys_.is_set("backend.model") || !keys_.is_set("backend.name") ||
        !keys_.is_set("scenario.name")) {
      throw InputError(
          "the config lacks a model, a backend or a scenario",
          "run the config that lists this one in its `defaults`, or override the model");
    }
    job_.study.models = {keys_.read("backend.model").text("model")};
    if (const Yaml name = keys_.read("name"); !name.is_null()) job_.workload.name = name.text();
    job_.study.task = translate("backend.task", {{"text-generation", "causal-lm"},
                                                 {"fill-mask", "masked-lm"},
                                                 {"feature-extraction", "features"},
                                                 {"text2text-generation", "seq2seq"},
                                                 {"summarization", "seq2seq"},
                                                 {"translation", "seq2seq"},
                                                 {"text-classification", "sequence-classification"},
                                                 {"token-classification", "token-classification"},
                                                 {"question-answering", "question-answering"},
                                                 {"image-classification", "image-classification"}});
    if (!keys_.is_on("backend.no_weights")) job_.study.options.set("weights", "true");
    job_.study.trust_remote_code = keys_.is_on("backend.model_kwargs.trust_remote_code");
    if (const Yaml token = keys_.read("backend.model_kwargs.token"); !token.as_boolean()) {
      job_.token = token.is_null() ? "" : token.text();
    }
    const std::string attention = keys_.word("backend.attn_implementation");
    if (!attention.empty()) set("attention", attention);
    const bool compiles = keys_.is_on("backend.torch_compile");
    if (keys_.is_on(trainer("torch_compile")) || compiles) set("compile", "on");
    translate("backend.torch_compile_target", {{"forward", ""}, {"model", ""}});
  }

  void read_devices() {
    const std::vector<std::string> device = split(keys_.word("backend.device"), ':');
    const bool on_cpu = keys_.is_on(trainer("use_cpu"));
    job_.study.device = on_cpu ? "cpu" : device[0];
    if (!device[0].empty() && device[0] != "cpu" && device[0] != "cuda") {
      keys_.refuse("backend.device");
      job_.study.device.clear();
    }
    for (const char* key : {"hydra.job.env_set.CUDA_VISIBLE_DEVICES", "backend.device_ids"}) {
      if (keys_.is_set(key)) job_.device_ids = keys_.read(key).texts(key);
    }
    if (device.size() > 1) job_.device_ids = {device[1]};
    if (job_.study.device == "cpu") job_.device_ids.clear();
    const bool isolates = keys_.is_on("launcher.device_isolation");
    const std::string action = translate("launcher.device_isolation_action",
                                         {{"warn", ""}, {"error", "error"}, {"kill", "error"}});
    job_.refuse_shared_devices = isolates && !action.empty();
  }

  void read_environment() {
    const std::string parent = "hydra.job.env_set";
    for (const std::string& key : keys_.keys(parent)) {
      const std::string name = key.substr(parent.size() + 1);
      const bool is_the_tools_own = name == "OVERRIDE_BENCHMARKS" || name == "LOG_ALL_RANKS";
      if (is_the_tools_own || name == "CUDA_VISIBLE_DEVICES") continue;
      job_.workload.variables.set(name, keys_.read(key).text());
      job_.study.variables = job_.workload.variables;
    }
    for (const char* threads :
         {"backend.intra_op_num_threads", "backend.session_options.intra_op_num_threads",
          "backend.ov_config.INFERENCE_NUM_THREADS"}) {
      if (!keys_.is_set(threads)) continue;
      const int64_t count = keys_.word(threads) == "-1" ? std::thread::hardware_concurrency()
                                                        : keys_.count(threads, 1);
      job_.workload.variables.set("OMP_NUM_THREADS", std::to_string(count));
    }
  }

  void read_training() {
    set("batch", keys_.count(trainer("per_device_train_batch_size"), 2));
    set("accumulate", keys_.count(trainer("gradient_accumulation_steps"), 1));
    set("seq", keys_.count("scenario.dataset_shapes.sequence_length", 16));
    if (keys_.is_on(trainer("gradient_checkpointing"))) set("checkpointing", "on");
    const std::string optimizer = translate(trainer("optim"), {{"adamw_torch_fused", "adamw"},
                                                               {"adamw_torch", "adamw-foreach"},
                                                               {"adamw_bnb_8bit", "adamw-8bit"},
                                                               {"adamw_8bit", "adamw-8bit"},
                                                               {"adafactor", "adafactor"},
                                                               {"sgd", "sgd"}});
    if (!optimizer.empty()) set("optimizer", optimizer);
    const std::string limit = keys_.word(trainer("max_grad_norm"));
    if (!limit.empty() && parse_number(limit) != 0) set("clip", limit);
    int64_t steps = keys_.count("scenario.max_steps", 140);
    if (keys_.word(trainer("max_steps")) != "-1") steps = keys_.count(trainer("max_steps"), steps);
    const int64_t warmup = keys_.count("scenario.warmup_steps", 40, 0);
    if (warmup >= steps) {
      throw keys_.read("scenario.warmup_steps")
          .error(fmt::format("{} warm-up steps leave none of the {} to measure", warmup, steps),
                 "lower warmup_steps, or raise max_steps");
    }
    job_.workload.warmup = warmup;
    job_.workload.steps = steps - warmup;
  }

  void read_inference() {
    set("mode", "infer");
    set("batch", keys_.count("scenario.input_shapes.batch_size", 2));
    set("seq", keys_.count("scenario.input_shapes.sequence_length", 16));
    const std::string least = "scenario.generate_kwargs.min_new_tokens";
    const int64_t tokens = keys_.count(
        "scenario.new_tokens",
        keys_.count("scenario.generate_kwargs.max_new_tokens", keys_.count(least, 100)));
    if (keys_.count(least, tokens) != tokens) keys_.refuse(least, "it is not max_new_tokens");
    set("new-tokens", tokens);
    job_.workload.warmup = keys_.count("scenario.warmup_runs", 10, 0);
    // A least duration asks for a steady figure, which the stopping rule gives.
    const int64_t iterations = keys_.count("scenario.iterations", 10, 0);
    if (keys_.word("scenario.duration") == "0" && iterations > 0) job_.workload.steps = iterations;
  }

  void read_precision() {
    const Properties types{{"float32", "fp32"}, {"float16", "fp16"}, {"bfloat16", "bf16"}};
    std::string precision = translate("backend.torch_dtype", types);
    if (precision.empty()) precision = "fp32";
    const auto autocast = [&](const std::string& key, const std::string& type) {
      if (!keys_.is_on(key)) return;
      if (precision == "fp32") {
        precision = type + "-mixed";
      } else if (precision == type) {
        precision = type + "-autocast";
      } else if (!precision.starts_with(type)) {
        keys_.refuse(key, "autocast over weights in " + precision);
      }
    };
    autocast(trainer("fp16"), "fp16");
    autocast(trainer("bf16"), "bf16");
    const std::string type = translate("backend.autocast_dtype", types);
    autocast("backend.autocast_enabled", !type.empty() && type != "fp32" ? type
                                         : job_.study.device == "cpu"    ? "bf16"
                                                                         : "fp16");
    const bool tf32 = keys_.is_on("backend.allow_tf32");
    if ((keys_.is_on(trainer("tf32")) || tf32) && precision == "fp32" &&
        job_.study.device != "cpu") {
      precision = "tf32";
    }
    set("precision", precision);
  }

  void read_method() {
    const bool lora = translate("backend.peft_type", {{"lora", "lora"}}) == "lora";
    if (lora) {
      set("method", "lora");
      set("lora-rank", keys_.count("backend.peft_config.r", 8));
      const std::string dropout = keys_.word("backend.peft_config.lora_dropout");
      if (!dropout.empty()) set("lora-dropout", dropout);
      const std::string targets = "backend.peft_config.target_modules";
      job_.study.lora_targets = keys_.read(targets).texts(targets);
    }
    const auto quantisation = [](const char* name) {
      return fmt::format("backend.quantization_config.{}", name);
    };
    const std::string key = keys_.is_set("backend.quantization_scheme")
                                ? "backend.quantization_scheme"
                                : quantisation("quant_method");
    const std::string method =
        translate(key, {{"bnb", "qlora"}, {"bitsandbytes", "qlora"}, {"gptq", "gptq-lora"}});
    if (method.empty()) return;
    const bool four_bits = method == "qlora" ? keys_.is_on(quantisation("load_in_4bit"))
                                             : keys_.count(quantisation("bits"), 4) == 4;
    if (!lora || !four_bits) return keys_.refuse(key, "only 4 bits with LoRA run here");
    set("method", method);
    if (method != "qlora") return;
    const std::string compute = quantisation("bnb_4bit_compute_dtype");
    const std::string type = keys_.word(compute);
    if (!type.empty() && type != keys_.word("backend.torch_dtype")) {
      keys_.refuse(compute, "it is not torch_dtype");
    }
    if (type.empty() || !keys_.is_set(quantisation("bnb_4bit_quant_type")) ||
        !keys_.is_set(quantisation("bnb_4bit_use_double_quant"))) {
      job_.warnings.emplace_back(
          "4-bit weights are NF4 with double quantisation here, computed in torch_dtype; where the "
          "config does not say, optimum-benchmark has FP4 without it, computed in float32");
    }
  }

  /// "zero1" to "zero3", or empty.
  std::string read_deepspeed() {
    const std::string parent = trainer("deepspeed");
    if (!keys_.is_set(parent)) return "";
    if (const Yaml file = keys_.read(parent); !file.is_null()) {
      const Path path = file.text(parent);
      std::error_code fault;
      keys_.replace(parent, file.here([&] {
        return read_yaml(std::filesystem::exists(path, fault) ? path : folder_ / path);
      }));
    }
    // "auto" takes the Trainer's own value, and those are read above.
    for (const std::string& key : keys_.keys(parent)) keys_.accept(key, "auto");
    const std::string stage = parent + ".zero_optimization.stage";
    if (!keys_.is_set(stage)) keys_.refuse(parent, "it has no ZeRO stage");
    return translate(stage, {{"1", "zero1"}, {"2", "zero2"}, {"3", "zero3"}});
  }

  void read_layout() {
    const bool torchrun = keys_.word("launcher.name") == "torchrun";
    const int64_t ranks = torchrun ? keys_.count("launcher.nproc_per_node", 2) : 1;
    std::string layout = ranks > 1 ? "ddp" : "none";
    const std::string fsdp = trainer("fsdp");
    for (const std::string& word : split_list(replace_all(keys_.word(fsdp), ",", " "), ' ')) {
      if (word == "full_shard" || word == "true") {
        layout = "fsdp";
      } else if (word != "auto_wrap" && word != "no_shard" && word != "false") {
        keys_.refuse(fsdp);
      }
    }
    if (const std::string zero = read_deepspeed(); !zero.empty()) {
      if (layout == "fsdp") keys_.refuse(fsdp, "DeepSpeed is asked for too");
      layout = zero;
    }
    if (!translate("backend.tp_plan", {{"auto", "tp"}}).empty() && ranks > 1) {
      if (layout != "ddp") keys_.refuse("backend.tp_plan", "it is mixed with " + layout);
      layout = fmt::format("tp{}", ranks);
    }
    set("devices", ranks);
    set("parallel", layout);

    const bool one_device = job_.study.device == "cpu" || job_.device_ids.size() == 1;
    if (!keys_.word("backend.device_map").empty() && !one_device) {
      keys_.refuse("backend.device_map", "one process over several GPUs; use fsdp");
    } else if (trains_ && !torchrun && job_.device_ids.size() > 1) {
      keys_.refuse(keys_.is_set("backend.device_ids") ? "backend.device_ids"
                                                      : "hydra.job.env_set.CUDA_VISIBLE_DEVICES",
                   "one process over several GPUs is nn.DataParallel; use launcher=torchrun");
    }
  }

  OptimumKeys& keys_;
  const Path& folder_;
  OptimumJob job_;
  bool trains_ = false;
};

}  // namespace

OptimumJob read_job(OptimumKeys& keys, const Path& folder) {
  return JobReader(keys, folder).read();
}

}  // namespace trainmark
