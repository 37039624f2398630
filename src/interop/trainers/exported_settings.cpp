#include "interop/trainers/exported_settings.h"

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "training/point.h"

namespace trainmark {
namespace {

struct Planned {
  explicit Planned(const Trial& trial)
      : parameters(trial.parameters),
        point(parameters),
        batch(point.batch.value_or(1)),
        clip(parse_number(parameters.get("clip")).value_or(0)),
        is_sharded(parameters.get("parallel") == "fsdp"),
        autocast(contains(point.precision, "-") ? point.precision.substr(0, 4) : "") {}

  const Properties& parameters;
  TrainingPoint point;
  int64_t batch;
  double clip;
  bool is_sharded;
  std::string autocast;  ///< "bf16", "fp16", or empty.
};

[[noreturn]] void cannot_write(const std::string& tool, const Planned& plan, const char* axis) {
  throw InputError(
      fmt::format("--export {} cannot write --{} {}", tool, axis, plan.parameters.get(axis)),
      "leave out --export, and carry the settings over by hand");
}

/// What belongs to the model, and so to the script.
std::string note_on_model(const Planned& plan) {
  const std::string& precision = plan.point.precision;
  const bool in_fp32 = plan.point.has_fp32_weights();
  std::vector<std::string> parts{"weights in " + (in_fp32 ? "fp32" : precision.substr(0, 4))};
  for (const char* axis : {"seq", "attention", "lora-rank"}) {
    if (const auto value = plan.parameters.find(axis))
      parts.push_back(fmt::format("{} {}", axis, *value));
  }
  if (plan.point.method != "full") parts.push_back(plan.point.method);
  if (plan.point.chunks_loss) parts.emplace_back("a chunked loss");
  if (plan.parameters.get("allocator") == "expandable") {
    parts.emplace_back("PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True");
  }
  return "Your script must have: " + join(parts, ", ") + ".";
}

std::string note_on_loop(const Planned& plan) {
  return fmt::format("It must also have the optimizer {}, and checkpointing {}.",
                     plan.point.optimizer, plan.point.checkpointing ? "on" : "off");
}

ExportedSettings for_trainer(const Planned& plan, int64_t steps) {
  const Properties optimizers{{"adamw", "adamw_torch_fused"},
                              {"adamw-foreach", "adamw_torch"},
                              {"adamw-8bit", "adamw_bnb_8bit"},
                              {"adafactor", "adafactor"},
                              {"sgd", "sgd"}};
  if (!optimizers.has(plan.point.optimizer)) cannot_write("trainer", plan, "optimizer");
  Json json{{"per_device_train_batch_size", plan.batch},
            {"gradient_accumulation_steps", plan.point.accumulate},
            {"max_steps", steps},
            {"gradient_checkpointing", plan.point.checkpointing},
            {"bf16", plan.autocast == "bf16"},
            {"fp16", plan.autocast == "fp16"},
            {"optim", optimizers.get(plan.point.optimizer)},
            {"max_grad_norm", plan.clip}};
  if (plan.point.precision == "tf32") json["tf32"] = true;
  if (plan.is_sharded) {
    json["fsdp"] = true;
    json["fsdp_config"] = Json{{"version", 2}, {"reshard_after_forward", true}};
    // Else every rank keeps whole gradients until the last micro-batch.
    json["accelerator_config"]["gradient_accumulation_kwargs"]["sync_each_batch"] = true;
  }
  ExportedSettings settings{
      dump_json(json, 2) + '\n',
      {fmt::format("Load it with HfArgumentParser(TrainingArguments).parse_json_file, in {}{}.",
                   plural(plan.point.devices, "rank"),
                   plan.is_sharded ? ", with transformers 5 or later" : "")}};
  if (plan.clip == 0) {
    settings.notes.emplace_back(
        "It turns off the Trainer's gradient clipping. To keep that, plan with --clip 1.");
  }
  return settings;
}

/// As JSON, which Accelerate reads under either ending.
ExportedSettings for_accelerate(const Planned& plan, int64_t node) {
  const int64_t devices = plan.point.devices;
  const bool on_cpu = !plan.point.on_gpu();
  const char* several = plan.is_sharded ? "FSDP" : on_cpu ? "MULTI_CPU" : "MULTI_GPU";
  Json json{{"compute_environment", "LOCAL_MACHINE"},
            {"distributed_type", devices > 1 || plan.is_sharded ? several : "NO"},
            {"mixed_precision", plan.autocast.empty() ? "no" : plan.autocast},
            {"num_processes", devices},
            {"num_machines", (devices + node - 1) / node},
            {"use_cpu", on_cpu}};
  if (plan.is_sharded) {
    json["fsdp_config"] = Json{{"fsdp_version", 2},
                               {"fsdp_auto_wrap_policy", "TRANSFORMER_BASED_WRAP"},
                               {"fsdp_reshard_after_forward", true}};
  }
  ExportedSettings settings{
      dump_json(json, 2) + '\n',
      {fmt::format("Use it as in `accelerate launch --config_file FILE`, with a batch of {} and {} "
                   "of accumulation.",
                   plan.batch, plural(plan.point.accumulate, "step")),
       note_on_loop(plan)}};
  if (plan.is_sharded && plan.point.accumulate > 1) {
    settings.notes.emplace_back(
        "Accumulate with GradientAccumulationPlugin(sync_each_batch=True). Else every rank keeps "
        "whole gradients, which need more memory than the plan has.");
  }
  return settings;
}

ExportedSettings for_deepspeed(const Planned& plan) {
  const std::string format = plan.point.precision.substr(0, 4);
  Json json{{"train_batch_size", plan.batch * plan.point.accumulate * plan.point.devices},
            {"train_micro_batch_size_per_gpu", plan.batch},
            {"gradient_accumulation_steps", plan.point.accumulate},
            {"gradient_clipping", plan.clip}};
  json["bf16"]["enabled"] = format == "bf16";
  json["fp16"]["enabled"] = format == "fp16";
  // Stage 1 is DDP with the optimizer's state, and DeepSpeed's copies in fp32, shared out.
  const int stage = plan.is_sharded ? 3 : 1;
  json["zero_optimization"]["stage"] = stage;
  return {
      dump_json(json, 2) + '\n',
      {fmt::format("Pass it as the config of deepspeed.initialize, in {}. ZeRO stage {} stands "
                   "for the plan's layout, and needs other memory: check it with `trainmark fit "
                   "--parallel zero{}`.",
                   plural(plan.point.devices, "rank"), stage, stage),
       note_on_loop(plan)}};
}

}  // namespace

std::string read_export_tool(const std::string& typed) {
  return choose("--export", typed, {"trainer", "accelerate", "deepspeed"});
}

ExportedSettings export_settings(const std::string& tool, const Trial& trial, int64_t steps,
                                 int64_t node_devices) {
  const Planned plan(trial);
  if (!is_among(plan.parameters.get("checkpointing"), {"off", "on"}))
    cannot_write(tool, plan, "checkpointing");
  if (plan.point.precision == "fp8") cannot_write(tool, plan, "precision");
  ExportedSettings settings = tool == "trainer"      ? for_trainer(plan, steps)
                              : tool == "accelerate" ? for_accelerate(plan, node_devices)
                                                     : for_deepspeed(plan);
  settings.notes.insert(settings.notes.begin() + 1, note_on_model(plan));
  return settings;
}

}  // namespace trainmark
