"""`fit` on the emulated GPU, and the CUDA paths of the other commands on it."""

import json

import pytest
from driver import ROOT, emulated_gpu, overlay, value

pytestmark = [pytest.mark.torch, pytest.mark.fresh_python, pytest.mark.usefixtures("cuda_build")]

GIB = 2**30
STEPS = ("--steps", 4, "--warmup", 0)
OWN_MODEL = """
import torch

class Model(torch.nn.Linear):
    def forward(self, x):
        x = super().forward(x)
        {line}
        return x

def build():
    return Model(64, 64), lambda n: torch.randn(n, 4096, 64), lambda model, x: model(x).sum()
"""


def outcomes(document):
    return [trial["outcome"] for trial in document["trials"]]


def test_fit_agrees_with_what_a_real_h100_did(trainmark):
    """On it a batch of 8 ran out of memory though its tensors fit, and LoRA at 4 took 73.93 GB."""
    model = ("llama-3-8b", "--gpu", "h100", "--seq", 2048)
    (full,) = trainmark.json("fit", *model, "--checkpointing", "on", "--batch", 8)["trials"]
    assert full["outcome"] == "predicted-out-of-memory"
    assert value(full, "peak_memory_bytes") < value(full, "capacity_bytes") - 5 * GIB
    assert "GiB reserved but unusable" in full["cause"]
    assert "expandable-helps" in full["warning_codes"]
    (lora,) = trainmark.json("fit", *model, "--method", "lora")["trials"]
    assert lora["parameters"]["batch"] == "4"
    assert value(lora, "peak_memory_bytes") == pytest.approx(73.93e9, rel=0.002)
    assert lora["attempts"][0]["settings"]["predicted_by"] == "emulator"
    assert lora["warning_codes"] == []
    parts = [value(lora, f"{part}_bytes") for part in ("logit", "saved", "temporary")]
    assert sum(parts) == pytest.approx(value(lora, "activation_bytes"))
    # At the peak there are three copies of the logits in fp32: log-probabilities and two gradients.
    assert parts[0] == pytest.approx(3 * 4 * 4 * 2048 * 128256, rel=0.01) and parts[2] < GIB
    assert "loss" not in lora["metrics"]
    assert {lora["metrics"][name]["over"] for name in ("step_seconds", "tokens_per_second")} == {
        "prediction"
    }


def test_the_largest_batch_runs_in_model_and_the_search_stays_within_it(trainmark):
    on_gpu = emulated_gpu("2GiB")
    model = ("tiny-llama", "--seq", 1024)
    (predicted,) = trainmark.json("fit", *model, env=on_gpu)["trials"]  # For "this machine".
    batch = int(predicted["parameters"]["batch"])
    batches = f"1,{batch},{batch + 1}"
    document = trainmark.json("model", *model, "--batch", batches, *STEPS, env=on_gpu)
    assert outcomes(document) == ["ok", "ok", "out-of-memory"]
    small, largest, _ = document["trials"]
    for metric in ("peak_memory_bytes", "peak_reserved_bytes"):
        assert value(largest, metric) == value(predicted, metric)
    assert "emulated" in largest["warning_codes"] and largest["attempts"][0]["steps"] == []
    assert [value(largest, name) for name in ("loss", "step_seconds", "mfu")] == [None] * 3
    assert largest["attempts"][0]["settings"]["process"] == "forked"
    # Memory that the allocator only holds in its cache counts as free.
    left = 2 * GIB - 768 * 2**20 - value(small, "peak_memory_bytes")
    assert value(small, "memory_headroom_bytes") == left

    search = trainmark.json("model", *model, *STEPS, env=on_gpu)
    assert 1 <= search["findings"][0]["batch"] <= batch


def test_profile_times_a_script_on_a_gpu_without_waiting_for_it(trainmark):
    """In this mode the script makes any wait for the GPU an error."""
    script = f"{ROOT}/tests/e2e/scripts/on_gpu.py --mode=strict"
    variables = emulated_gpu("h100") | {"CUBLAS_WORKSPACE_CONFIG": ":4096:8"}
    (trial,) = trainmark.json("profile", "--cmd", script, "--steps=12", env=variables)["trials"]
    settings = trial["attempts"][0]["settings"]
    assert [settings[name] for name in ("device", "precision", "tokens_per_step")] == [
        "cuda",
        "bf16",
        "65536",
    ]
    assert value(trial, "peak_memory_bytes") > 10 * GIB and value(trial, "step_seconds") is None


def test_a_batch_that_makes_the_allocator_empty_its_cache_in_each_step_is_warned_of(trainmark):
    (trainmark.folder / "own.py").write_text(
        # Neither block can reuse the other, and the two do not fit together.
        OWN_MODEL.format(
            line="for stream in vars(self).setdefault('s', [torch.cuda.Stream() for _ in 'ab']):\n"
            "            with torch.cuda.stream(stream): x.new_empty(len(x) * 200_000_000)"
        )
    )
    words = ("model", "own.py:build", "--batch", "1,2", *STEPS)
    trials = trainmark.json(*words, env=emulated_gpu("2GiB"))["trials"]
    assert ["allocator-flushes" in each["warning_codes"] for each in trials] == [False, True]


def test_layouts_and_bitsandbytes_run_on_ranks_as_one_emulated_rank_predicts(trainmark):
    axes = ("--seq", 256, "--batch", 4, "--devices", 2, "--parallel", "ddp,fsdp,tp2")
    on_gpus = emulated_gpu("h100", 2)
    measured = trainmark.json("model", "tiny-llama", *axes, *STEPS, env=on_gpus)["trials"]
    limit = ("--gpu", "h100", "--memory-limit", "160MiB")
    predicted = trainmark.json("fit", "tiny-llama", *axes, *limit)["trials"]
    for ours, theirs in zip(predicted, measured, strict=True):
        assert theirs["attempts"][0]["settings"]["backend"] == "nccl"
        assert value(ours, "peak_memory_bytes") == value(theirs, "peak_memory_bytes")

    axes = ("--seq", 256, "--batch", 4, "--method", "qlora", "--optimizer", "adamw-8bit")
    (trial,) = trainmark.json("model", "tiny-llama", *axes, *STEPS, env=on_gpus)["trials"]
    assert trial["attempts"][0]["settings"]["quantisation"] == "nf4, double"


def test_one_emulated_rank_predicts_the_memory_of_512(trainmark):
    axes = ("--seq", 256, "--batch", 1, "--devices", 512, "--parallel", "fsdp")
    (trial,) = trainmark.json("fit", "gpt2", "--gpu", "3GiB", *axes)["trials"]
    assert trial["attempts"][0]["settings"]["predicted_by"] == "emulator"
    assert value(trial, "optimizer_bytes") < 4 * value(trial, "parameter_count") / 256


def test_deepspeed_which_cannot_be_traced_is_emulated_alone(trainmark):
    axes = ("--seq", 1024, "--devices", 8, "--parallel", "zero3")
    words = ("fit", "tiny-llama", "--gpu", "h100", "--memory-limit", "100MiB", *axes)
    (trial,) = trainmark.json(*words, env=overlay("deepspeed"))["trials"]
    assert (trial["outcome"], trial["attempts"][0]["settings"]["predicted_by"]) == (
        "ok",
        "emulator",
    )
    assert value(trial, "peak_memory_bytes") <= 100 * 2**20
    assert value(trial, "weight_bytes") is None


def test_a_compiled_model_runs_with_triton(trainmark):
    (trainmark.folder / "own.py").write_text(OWN_MODEL.format(line="x = x.sin() * x.cos() + x"))
    words = ("model", "own.py:build", "--batch", 64, "--compile", "off,on", *STEPS)
    variables = emulated_gpu("h100") | {"TORCHINDUCTOR_COMPILE_THREADS": "1"}
    eager, compiled = trainmark.json(*words, env=variables)["trials"]
    assert value(compiled, "peak_memory_bytes") < value(eager, "peak_memory_bytes")


def test_an_unsupported_call_is_named_even_if_the_model_hides_its_error(trainmark):
    line = "try: torch.fft.rfft(x[0, 0].float())\n        except RuntimeError: pass"
    (trainmark.folder / "own.py").write_text(OWN_MODEL.format(line=line))
    words = ("fit", "own.py:build", "--gpu", "h100", "--memory-limit", "1GiB")
    (trial,) = trainmark.json(*words, status=1)["trials"]
    assert (trial["outcome"], trial["cause_code"]) == ("unsupported", "unsupported-call")
    assert trial["cause"].endswith("cufftCreate")

    (trial,) = trainmark.json(*words, env={"TRAINMARK_EMULATOR": "off"})["trials"]
    assert trial["attempts"][0]["settings"]["predicted_by"] == "fake-tensors"
    assert trial["warning_codes"][:2] == ["recipe-differs", "predicted-by-margin"]


def test_a_run_that_skips_work_on_an_invented_value_is_not_believed(trainmark):
    line = "if torch.ones(2, device=x.device).long().sum() > 0: x = x.repeat(1, 1, 8).sin()"
    (trainmark.folder / "own.py").write_text(OWN_MODEL.format(line=line))
    (trial,) = trainmark.json("fit", "own.py:build", "--gpu", "h100")["trials"]
    assert trial["attempts"][0]["settings"]["predicted_by"] == "fake-tensors"
    assert "branches on values that the emulator invents" in trial["warnings"][1]


def test_one_sample_is_not_taken_for_packed_sequences(trainmark):
    """Those would need a mask. Memory that is linear in the batch shows that none is made."""
    words = ("tiny-llama", "--set", "max_position_embeddings=4096", "--seq", 4096, "--gpu", "h100")
    trials = trainmark.json("fit", *words, "--batch", "1,2,3")["trials"]
    one, two, three = (value(trial, "peak_memory_bytes") for trial in trials)
    assert two - one == pytest.approx(three - two, rel=0.03)


PACKING_MODEL = """
import torch, transformers

def loss(model, tokens):
    positions = (torch.arange(64, device=tokens.device) % 32)[None]
    return model(tokens, position_ids=positions, labels=tokens, use_cache=False).loss

def build():
    config = transformers.LlamaConfig(vocab_size=256, hidden_size=64, num_hidden_layers=1)
    return transformers.LlamaForCausalLM(config), lambda n: torch.randint(256, (n, 64)), loss
"""


@pytest.mark.parametrize(
    ("words", "warns"),
    [
        (("tiny-llama",), False),
        # The scaler reads whether a gradient has overflowed, unless the optimizer is fused.
        (("tiny-llama", "--precision", "fp16-mixed", "--optimizer", "adafactor"), True),
        (("packing.py:build",), True),
    ],
)
def test_only_a_read_that_a_real_gpu_may_answer_otherwise_is_warned_of(trainmark, words, warns):
    (trainmark.folder / "packing.py").write_text(PACKING_MODEL)
    (trial,) = trainmark.json("fit", *words, "--gpu", "h100", "--batch", 1)["trials"]
    assert trial["attempts"][0]["settings"]["predicted_by"] == "emulator"
    assert ("invented-values" in trial["warning_codes"]) == warns


@pytest.mark.parametrize("gpu", ["rtx-4090", "b300"])
def test_sorting_works_on_a_card_that_runs_an_older_cards_kernels(trainmark, gpu):
    """The backward pass of an embedding sorts, so training needs it."""
    trainmark.variables |= emulated_gpu(gpu)
    code = "import torch; print(len(torch.arange(9999, device='cuda').sort().values))"
    assert trainmark.python("-c", code) == "9999\n"


def gpus_in_torch(trainmark, variables):
    checks = json.loads(trainmark("doctor", "--format", "json", env=variables).stdout)["checks"]
    return [check for check in checks if check["name"] == "GPUs in torch"]


def test_doctor_passes_a_usable_gpu_and_names_one_without_kernels(trainmark):
    assert gpus_in_torch(trainmark, emulated_gpu("h100")) == []
    (check,) = gpus_in_torch(trainmark, emulated_gpu("v100-16gb"))
    assert "has no kernels for the Tesla V100-SXM2-16GB (sm_70)" in check["detail"]


def test_a_driver_that_is_too_old_is_named_and_leaves_the_cpu_usable(trainmark):
    variables = emulated_gpu("h100")
    variables["TRAINMARK_EMULATED_GPU"] += ";driver=11080"
    (check,) = gpus_in_torch(trainmark, variables)
    assert "the driver supports only CUDA 11" in check["detail"]
    assert check["cure"].startswith("update the driver")
    words = ("model", "tiny-llama", "--device", "cpu", "--seq", 16, "--batch", 1, *STEPS)
    assert outcomes(trainmark.json(*words, env=variables)) == ["ok"]
