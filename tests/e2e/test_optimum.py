"""`run` on optimum-benchmark's configs, through the real binary."""

import json
import statistics

import pytest
from driver import overlay, value

OFFLINE = {"HF_HUB_OFFLINE": "1"}

FILES = {
    "_common_.yaml": """
defaults: [benchmark, {backend: pytorch}, {launcher: process}, {scenario: inference}, _self_]
name: study
backend: {model: tiny-llama, device: cpu, no_weights: true}
hydra:
  run: {dir: "runs/${oc.env:SET_NOWHERE}"}
""",
    "train.yaml": """
defaults: [_common_, {override scenario: training}]
name: on-${backend.device}
scenario:
  max_steps: 5
  warmup_steps: 2
  training_arguments: {per_device_train_batch_size: 3, gradient_accumulation_steps: 2}
hydra:
  sweeper:
    params:
      scenario.dataset_shapes.sequence_length: 8, 16
""",
    "old=1+x.yaml": """
defaults: [{backend: pytorch}, {launcher: inline}, {benchmark: training}, experiment, _self_]
experiment_name: old
model: tiny-llama
device: cpu
backend: {no_weights: true, peft_strategy: lora, peft_config: {r: 4}}
benchmark: {warmup_steps: 1, training_arguments: {max_steps: 3}}
""",
}


@pytest.fixture
def run(trainmark, tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)

    def trials(*words, env=None, **options):
        return trainmark.json("run", *words, env=OFFLINE | (env or {}), **options)["trials"]

    return trials


def axes(trial, *names):
    return " ".join(trial["parameters"].get(name, "-") for name in names)


RECIPES = {
    "fp16": "full 1 none",
    "fp16+dp=2": "full 2 ddp",
    "fp16+fsdp=2": "full 2 fsdp",
    "fp16+peft": "lora 1 none",
    "fp16+peft+dp=2": "lora 2 ddp",
    "fp16+peft+dp=2+zero3": "lora 2 zero3",
    "fp16+peft+bnb-4bit": "qlora 1 none",
    "fp16+peft+bnb-4bit+dp=2": "qlora 2 ddp",
    "fp16+peft+gptq-4bit": "gptq-lora 1 none",
    "fp16+peft+gptq-4bit+dp=2": "gptq-lora 1 none",
}
CURRENT = {
    "cpu_training_pytorch_text_decoders": (4, "cpu full 1 none"),
    "cpu_training_pytorch_text_encoders": (16, "cpu full 1 none"),
    "cuda_training_pytorch_text_decoders": (4, "cuda full 1 none"),
    "cuda_training_pytorch_text_encoders": (16, "cuda full 1 none"),
    "cuda_training_pytorch_peft": (4, "cuda lora 1 none"),
    "cuda_training_pytorch_ddp": (2, "cuda full 2 ddp"),
    "cuda_training_pytorch_dp": (2, "backend.device_ids"),
    "cuda_training_pytorch_device_map": (2, "backend.device_map"),
}
WITHOUT_PYTHON = ("--dry-run", "--python", "false")


@pytest.mark.parametrize("name", RECIPES)
def test_each_published_recipe_expands_without_python(run, shared, name):
    folder = shared / "optimum/v0.0.1"
    trials = run("--config-dir", folder, "--config-name", name, "-m", *WITHOUT_PYTHON)
    assert [axes(trial, "batch", "model") for trial in trials] == [
        f"{2**power} NousResearch/Llama-2-{size}b-hf" for power in range(8) for size in (7, 13)
    ]
    for trial in trials:
        assert axes(trial, "method", "devices", "parallel") == RECIPES[name]
        assert axes(trial, "precision", "seq", "device", "weights") == "fp16 256 cuda -"
        assert trial["outcome"] == "planned"


@pytest.mark.parametrize("name", CURRENT)
def test_each_current_entry_point_expands_without_python(run, shared, name):
    count, expected = CURRENT[name]
    trials = run(shared / f"optimum/current/{name}.yaml", *WITHOUT_PYTHON)
    assert len({json.dumps(trial["parameters"]) for trial in trials}) == len(trials) == count
    assert sum("weights" in trial["parameters"] for trial in trials) == count / 2
    for trial in trials:
        if trial["outcome"] == "unsupported":
            assert expected in trial["cause"]
        else:
            assert axes(trial, "device", "method", "devices", "parallel") == expected
            assert axes(trial, "batch", "seq", "precision") == "2 16 fp32"


@pytest.mark.sanitized
def test_the_sweep_applies_under_multirun_and_overrides_join_it(run):
    assert [trial["name"] for trial in run("train.yaml", *WITHOUT_PYTHON)] == ["on-cpu"]
    trials = run("train.yaml", "--multirun", "backend.peft_type=null,LORA", *WITHOUT_PYTHON)
    assert [axes(trial, "seq", "method") for trial in trials] == [
        *("8 full", "8 lora", "16 full", "16 lora")
    ]
    assert trials[1]["name"] == "on-cpu sequence_length=8 peft_type=LORA"


def test_the_limit_of_the_gradients_norm_is_honoured(run):
    sweep = ("--multirun", "+scenario.training_arguments.max_grad_norm=0,0.5")
    trials = run("train.yaml", "--dry-run", *sweep)
    assert {axes(trial, "clip") for trial in trials} == {"off", "0.5"}


def test_a_file_name_may_look_like_an_override(run):
    [trial] = run("old=1+x.yaml", "model=gpt2", *WITHOUT_PYTHON)
    assert axes(trial, "model", "method", "lora-rank") == "gpt2 lora 4"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["train.yaml", "model=gpt2"], "did you mean backend.model?"),
        (["train.yaml", "backend.model=a,b"], "--multirun"),
        (["train.yaml", "+backend.no_weight=true"], '"no_weights"'),
        (["train.yaml", "launcher=torchrn"], '"torchrun"'),
        (["train.yaml", "scenario.warmup_steps=5"], "leave none"),
        (["train.yaml", "name=${oc.env:SET_NOWHERE}"], "$SET_NOWHERE is not set"),
        (["train.yaml", "--benchmark", "a"], "optimum-benchmark config"),
        (["--config-dir", ".", "--config-name", "trian"], '"train"'),
    ],
)
def test_a_slip_is_refused_with_its_cure(run, trainmark, words, message):
    assert message in trainmark("run", *words, *WITHOUT_PYTHON, status=2).stderr


@pytest.mark.sanitized
def test_a_key_that_cannot_be_honoured_is_named_and_nothing_is_measured(run):
    [trial] = run("train.yaml", "+scenario.training_arguments.neftune_noise_alpha=5", status=1)
    assert trial["outcome"] == "unsupported"
    assert "scenario.training_arguments.neftune_noise_alpha=5" in trial["cause"]


@pytest.mark.torch
def test_the_report_has_the_true_throughput_of_all_ranks(run, tmp_path):
    one, two = run(
        *("train.yaml", "-m", "scenario.dataset_shapes.sequence_length=8", "launcher=torchrun"),
        *("launcher.nproc_per_node=1,2", "+backend.model_kwargs.token=hush", "--log-dir", "logs"),
    )
    assert (one["outcome"], two["outcome"]) == ("ok", "ok")
    folder = tmp_path / "logs/launcher.nproc_per_node=2"
    report = json.loads((folder / "benchmark_report.json").read_text())
    counts = {phase: report[phase]["latency"]["count"] for phase in report}
    assert counts == {"overall": 5, "warmup": 2, "train": 3}
    times = report["train"]["latency"]["values"]
    assert report["train"]["throughput"] == {
        "unit": "samples/s",
        "value": pytest.approx(3 * 2 * 2 / statistics.mean(times)),
    }
    assert value(two, "samples_per_second") == pytest.approx(12 / statistics.median(times))
    config = json.loads((folder / "benchmark_config.json").read_text())
    assert (config["name"], config["backend"]["name"]) == ("on-cpu", "pytorch")
    assert (config["launcher"]["nproc_per_node"], config["backend"]["no_weights"]) == (2, True)
    assert "hush" not in json.dumps(config)


@pytest.mark.torch
def test_inference_runs_on_real_weights(run, trainmark, tmp_path):
    save = (
        "import transformers as t; t.LlamaForCausalLM(t.LlamaConfig(vocab_size=64, hidden_size=16,"
        "intermediate_size=32, num_hidden_layers=1, num_attention_heads=2)).save_pretrained('net')"
    )
    (tmp_path / "save.py").write_text(save)
    trainmark.python("save.py")
    # The same config without its weights must fail, which shows that they are read.
    (tmp_path / "bare").mkdir()
    (tmp_path / "bare/config.json").write_text((tmp_path / "net/config.json").read_text())
    real, bare = run(
        *("_common_.yaml", "-m", "backend.model=net,bare", "backend.no_weights=false"),
        *("scenario.generate_kwargs.max_new_tokens=3", "scenario.duration=0", "--log-dir", "logs"),
        status=None,
    )
    assert axes(real, "mode", "new-tokens", "weights") == "infer 3 real"
    assert real["outcome"] == "ok"
    assert bare["outcome"] != "ok"
    report = json.loads((tmp_path / "logs/backend.model=net/benchmark_report.json").read_text())
    assert report["generate"]["latency"]["count"] == 10
    assert report["decode"]["throughput"]["value"] == value(real, "decode_tokens_per_second")


@pytest.mark.torch
@pytest.mark.parametrize("name", ["fp16+fsdp=2", "fp16+peft+bnb-4bit+dp=2", "fp16+peft+dp=2+zero3"])
def test_a_published_recipe_runs_on_a_small_model(run, shared, name):
    env, dtype = {}, "float16"
    if "zero3" in name:
        # DeepSpeed has no fp16 on most CPUs.
        env, dtype = overlay("deepspeed", with_programs=True), "float32"
    [trial] = run(
        *(shared / f"optimum/v0.0.1/{name}.yaml", "model=tiny-llama", "device=cpu"),
        *("benchmark.dataset_shapes.sequence_length=16", "benchmark.warmup_steps=1"),
        *("benchmark.training_arguments.max_steps=3", f"backend.torch_dtype={dtype}"),
        env=env,
    )
    assert axes(trial, "method", "devices", "parallel") == RECIPES[name]
    assert value(trial, "tokens_per_second") == pytest.approx(2 * 16 / value(trial, "step_seconds"))
