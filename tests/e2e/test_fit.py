"""`fit` for a model: the largest batch, the parts of its memory, and what to change."""

import csv
import json

import pytest
from driver import ROOT, value

GIB = 2**30
PARTS = ("weight_bytes", "gradient_bytes", "optimizer_bytes", "activation_bytes")


def by(document, *axes):
    return {tuple(t["parameters"][axis] for axis in axes): t for t in document["trials"]}


@pytest.mark.torch
def test_a_gpu_that_is_not_here_gets_the_largest_batch_and_the_parts_of_the_peak(trainmark):
    words = ("llama-3-8b", "--gpu", "H100", "--seq", 2048, "--method", "full,lora")
    trials = by(
        trainmark.json("fit", *words, "--checkpointing", "off,on"), "method", "checkpointing"
    )
    batches = {key: int(trial["parameters"]["batch"]) for key, trial in trials.items()}
    assert batches["lora", "on"] > batches["full", "on"] > batches["full", "off"] >= 1
    for trial in trials.values():
        assert (trial["outcome"], trial["best"]) == ("ok", True)
        assert trial["parameters"]["precision"] == "bf16"
        peak = value(trial, "peak_memory_bytes")
        assert sum(value(trial, part) for part in PARTS) == pytest.approx(peak)
        assert peak + value(trial, "reserve_bytes") <= value(trial, "capacity_bytes") < 80 * GIB
    full = trials["full", "on"]
    assert value(full, "parameter_count") == 8_030_261_248
    assert value(full, "optimizer_bytes") == pytest.approx(4 * 8_030_261_248, rel=1e-6)

    table = trainmark("report", "last").stdout
    assert all(word in table.lower() for word in ("h100", "activations", "reserve"))
    assert max(map(len, table.splitlines())) <= 80
    assert table.startswith("method=full checkpointing=off: The largest batch that fits is ")
    assert "not yet" in table and " 0.00 " not in table


@pytest.mark.torch
def test_where_nothing_fits_the_smallest_change_and_the_fewest_gpus_are_named(trainmark):
    words = ("fit", "llama-2-13b", "--gpu", "a100-80gb", "--seq", 256)
    table = " ".join(trainmark(*words).stdout.split())
    # 13 billion weights take 97 GiB with AdamW's moments, and 73 GiB with moments of a byte.
    assert "it fits with --devices 2 --parallel fsdp (" in table
    assert ", or with --optimizer adamw-8bit (" in table and "can change what is learned)" in table
    (trial,) = trainmark.json("report", "last")["trials"]
    assert (trial["outcome"], trial["best"]) == ("predicted-out-of-memory", False)


@pytest.mark.torch
def test_a_prediction_for_this_machine_holds_in_a_real_run(trainmark):
    words = ("tiny-llama", "--device", "cpu", "--seq", 512, "--memory-limit", "1500MiB")
    (predicted,) = trainmark.json("fit", *words)["trials"]
    batch = int(predicted["parameters"]["batch"])
    real = ("--batch", f"{batch},{2 * batch}", "--steps", 2, "--warmup", 0)
    fits, too_large = trainmark.json("model", *words, *real)["trials"]
    assert (fits["outcome"], too_large["outcome"]) == ("ok", "out-of-memory")
    peak = value(fits, "peak_memory_bytes")
    assert value(predicted, "peak_memory_bytes") == pytest.approx(peak, rel=0.02)


@pytest.mark.torch
def test_predictions_agree_with_the_profiler_a_full_trace_and_real_ranks(trainmark):
    printed = trainmark.python(ROOT / "bench/fit_accuracy.py", "--quick")
    assert printed.count("Largest error") == 3


@pytest.mark.torch
def test_the_published_a100_runs_fit_and_full_training_of_13b_does_not(trainmark, shared):
    axes = ("--seq", 256, "--precision", "fp16", "--method", "full,lora", "--batch", "1,2,4,8,16")
    document = trainmark.json("fit", "llama-2-7b", "llama-2-13b", "--gpu", "a100-80gb", *axes)
    trials = by(document, "model", "method", "batch")
    methods = {"fp16": "full", "fp16+peft": "lora"}
    published = set()
    for size in ("7b", "13b"):
        with (shared / f"optimum/artifacts/Llama-2-{size}-hf/short_report.csv").open() as file:
            for row in csv.DictReader(file):
                if method := methods.get(row["Experiment Name"]):
                    published.add((f"llama-2-{size}", method, row["Per Process Batch Size"]))
    assert len(published) == 15
    assert {key for key, trial in trials.items() if trial["outcome"] == "ok"} == published


@pytest.mark.torch
def test_a_model_that_cannot_be_traced_says_so(trainmark):
    words = ("fit", "tiny-llama", "--gpu", "h100", "--attention", "flex_attention")
    (trial,) = json.loads(trainmark(*words, "--format", "json", status=1).stdout)["trials"]
    assert trial["outcome"] == "unsupported"
    assert "cannot be traced" in trial["cause"]


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("words", "cure"),
    [
        (("--gpu", "h1000"), '"h100"'),
        (("--gpu", "a100"), "a100-40gb, a100-80gb"),
        (("--gpu", "h100", "--device", "cpu"), "leave one"),
    ],
)
def test_a_target_that_is_not_clear_is_refused(trainmark, words, cure):
    assert cure in trainmark("fit", "tiny-llama", *words, status=2).stderr


@pytest.mark.torch
def test_predictions_for_two_gpus_are_told_apart_in_one_table(trainmark):
    for gpu in ("h100", "l4"):
        trainmark("fit", "tiny-llama", "--seq", 16, "--batch", 1, "--gpu", gpu)
    rows = [line for line in trainmark("report", 1, 2).stdout.splitlines() if " yes " in line]
    assert [gpu in row.lower() for gpu, row in zip(("h100", "l4"), rows, strict=True)] == [True] * 2


@pytest.mark.torch
def test_a_gpu_without_bf16_is_neither_advised_nor_predicted_to_use_it(trainmark):
    words = ("fit", "llama-2-13b", "--gpu", "v100-32gb", "--seq", 512, "--method", "lora")
    fp32, bf16 = trainmark.json(*words, "--precision", "fp32,bf16")["trials"]
    assert "or with --precision fp16 (" in fp32["hint"] and "bf16" not in fp32["hint"]
    assert (bf16["outcome"], bf16["cause_code"]) == ("unsupported", "unsupported-mix")
    assert bf16["cause"] == "this GPU has no bf16; use --precision fp16-mixed"


@pytest.mark.torch
def test_flags_that_do_nothing_here_are_not_listed_but_are_accepted(trainmark):
    idle = ["--repeat=2", "--keep-going", "--isolation=warn", "--price=2", "--budget=1m", "--yes"]
    idle.append("--weights")
    listed = trainmark("fit", "--help").stdout
    assert "--max-batch" in listed and "--timeout" in listed and "Slurm" not in listed
    assert [flag for flag in idle if flag.split("=")[0] in listed] == []
    (trial,) = trainmark.json("fit", "tiny-llama", "--dry-run", *idle)["trials"]
    assert trial["outcome"] == "planned"
    refusal = trainmark("fit", "tiny-llama", "--slurm", "--qos", "high", status=2).stderr
    assert "needs no --slurm" in refusal
