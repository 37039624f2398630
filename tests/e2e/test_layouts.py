"""`--parallel`: layouts on real ranks, and a rank that fails."""

import pytest
from driver import emulated_gpu, value

STEPS = ("--steps", 3, "--warmup", 1)
BRIEF = ("--seq", 16, *STEPS)

# Rank 1 fails in another way at each of the first batch sizes, and is slow at the last.
TROUBLED = """
import os, signal, time, torch
def loss(model, batch):
    if os.environ.get("RANK") == "1":
        if len(batch) == 1:
            torch.empty(1 << 50)
        if len(batch) == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        if len(batch) == 3:
            raise ValueError("boom")
        product = torch.Tensor.__matmul__
        torch.Tensor.__matmul__ = lambda a, b: (time.sleep(0.1), product(a, b))[1]
        time.sleep(0.2)
    return model(batch).sum()
def build():
    return torch.nn.Linear(4, 4), lambda size: torch.randn(size, 4), loss
"""


def by_layout(document):
    return {trial["parameters"]["parallel"]: trial for trial in document["trials"]}


@pytest.mark.fresh_python
@pytest.mark.torch
def test_auto_ranks_the_valid_layouts_and_counts_tokens_once_a_replica(trainmark):
    words = ("model", "tiny-llama", "--devices", "1,2", "--parallel", "auto", "--batch", 2, *BRIEF)
    trials = by_layout(trainmark.json(*words))
    replicas = {"none": 1, "ddp": 2, "fsdp": 2, "tp2": 1}
    assert list(trials) == list(replicas)
    for layout, trial in trials.items():
        assert trial["outcome"] == "ok"
        rate = value(trial, "tokens_per_second")
        assert rate * value(trial, "step_seconds") == pytest.approx(2 * 16 * replicas[layout])
        devices = int(trial["parameters"]["devices"])
        assert value(trial, "tokens_per_second_per_device") == pytest.approx(rate / devices)
    assert sum(trials[layout]["best"] for layout in ("ddp", "fsdp", "tp2")) == 1
    assert value(trials["tp2"], "loss") == pytest.approx(value(trials["none"], "loss"), abs=1e-5)
    assert value(trials["fsdp"], "loss") == pytest.approx(value(trials["ddp"], "loss"), abs=1e-5)
    peaks = {layout: value(trial, "peak_memory_bytes") for layout, trial in trials.items()}
    assert max(peaks["fsdp"], peaks["tp2"]) < peaks["none"] < peaks["ddp"]


@pytest.mark.torch
def test_tokens_count_once_where_devices_share_a_batch(trainmark):
    words = ("--devices", 2, "--parallel", "pp2,cp2,ep2", "--batch", 3, "--accumulate", 2, *BRIEF)
    trials = by_layout(trainmark.json("model", "tiny-mixtral", *words))
    rows = [line.split() for line in trainmark("report", "last").stdout.splitlines()]
    for layout, samples in {"pp2": 6, "cp2": 6, "ep2": 12}.items():
        rate, seconds = (
            value(trials[layout], each) for each in ("tokens_per_second", "step_seconds")
        )
        assert rate * seconds == pytest.approx(16 * samples)
        assert any(row[row.index(layout) + 1] == str(samples) for row in rows if layout in row[:2])


@pytest.mark.torch
def test_one_emulated_rank_of_each_kind_stands_for_all_ranks(trainmark, cuda_build):
    words = ("tiny-mixtral", "--devices", 2, "--parallel", "pp2,ep2", "--batch", 2)
    words += ("--accumulate", 2, "--seq", 256)
    measured = trainmark.json("model", *words, *STEPS, env=emulated_gpu("h100", 2))["trials"]
    predicted = trainmark.json("fit", *words, "--gpu", "h100", "--memory-limit", "128MiB")["trials"]
    for ours, theirs in zip(predicted, measured, strict=True):
        assert ours["attempts"][0]["settings"]["predicted_by"] == "emulator"
        assert value(ours, "peak_memory_bytes") == value(theirs, "peak_memory_bytes")
    assert "layout-differs" in predicted[1]["warning_codes"]


@pytest.mark.torch
def test_a_mix_that_cannot_work_is_known_before_anything_runs(trainmark):
    words = ("tiny-llama", "--devices", 3, "--parallel", "DDP, tp3,zero2", "--batch", 1)
    trials = by_layout(trainmark.json("model", *words, "--dry-run"))
    assert [trial["outcome"] for trial in trials.values()] == ["planned", *["unsupported"] * 2]
    assert "4 attention heads" in trials["tp3"]["cause"]
    assert "pip install deepspeed" in trials["zero2"]["cause"]


def test_a_misspelt_layout_is_wrong_usage(trainmark):
    assert '"fsdp"' in trainmark("model", "tiny-llama", "--parallel", "fdsp", status=2).stderr


@pytest.mark.torch
def test_the_rank_at_fault_is_named_and_the_run_goes_on(trainmark):
    (trainmark.folder / "net.py").write_text(TROUBLED)
    words = ("net.py:build", "--devices", 2, "--parallel", "ddp", "--batch", "3,4", *STEPS)
    failed, slow = trainmark.json("model", *words, status=1)["trials"]
    assert (failed["outcome"], failed["cause"]) == ("failed", "rank 1: ValueError: boom")
    assert value(slow, "step_seconds") >= 0.2
    assert any("rank 1" in warning for warning in slow["warnings"])


@pytest.mark.torch
@pytest.mark.parametrize(("batch", "outcome"), [(1, "out-of-memory"), (2, "likely-out-of-memory")])
def test_a_rank_without_memory_is_an_answer(trainmark, batch, outcome):
    (trainmark.folder / "net.py").write_text(TROUBLED)
    words = ("net.py:build", "--devices", 2, "--parallel", "fsdp", "--batch", batch)
    (trial,) = trainmark.json("model", *words)["trials"]
    assert (trial["outcome"], "rank 1" in trial["cause"]) == (outcome, True)
