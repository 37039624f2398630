"""`trainmark model` on real PyTorch."""

import json
import os
import signal
import sqlite3
import statistics
import subprocess
import sys

import pytest
from driver import ROOT, children_of, is_running, overlay, value, wait_until

QUICK = ("--seq", 32, "--steps", 3, "--warmup", 1)


@pytest.mark.fresh_python
@pytest.mark.torch
def test_a_grid_of_methods_and_batches_is_measured_stored_and_reported(trainmark):
    done = trainmark(
        "model", "tiny-llama", "--seq", 32, "--batch", "1, 2", "--method", "full,LoRA",
        "--trial-budget", "0.3s", "--name", "first", "--price", 3.6,
        env={"HF_TOKEN": "hf_" + "s3cret" * 6},
    )  # fmt: skip
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert done.stdout.startswith("Best for method=full: ") and "=off" not in done.stdout
    assert "trainmark model tiny-llama" in trainmark("report", "last", "--verbose").stdout
    assert "\x1b" not in done.stdout + done.stderr
    assert "[4/4] tiny-llama lora seq=32 batch=2" in done.stderr

    document = trainmark.json("report", "first")
    trials = document["trials"]
    assert [t["name"] for t in trials] == [
        f"tiny-llama {method} seq=32 batch={batch}"
        for method in ("full", "lora")
        for batch in (1, 2)
    ]
    assert sum(t["best"] for t in trials) == 2
    assert {"cpu", "python", "torch", "transformers"} <= set(document["run"]["environment"])
    assert document["run"]["environment"]["$OMP_NUM_THREADS"] == "1"
    # Embeddings and head, two layers of attention, MLP and norms, and the last norm.
    weights = 2 * 2000 * 128 + 2 * (4 * 128 * 128 + 3 * 128 * 344 + 2 * 128) + 128
    assert value(trials[0], "parameter_count") == weights
    assert value(trials[2], "trainable_parameter_count") == 2 * 2 * 2 * 128 * 8
    assert value(trials[0], "peak_memory_bytes") >= 4 * 4 * weights  # Gradients and two moments.
    assert value(trials[0], "mfu") is None

    store = trainmark.folder / ".trainmark"
    for trial, file in zip(trials, sorted(store.glob("runs/1/jobs/0/*/attempt.json")), strict=True):
        attempt = json.loads(file.read_text())
        step = statistics.median(attempt["steps"][attempt["warmup_steps"] :])
        tokens = 32 * int(trial["parameters"]["batch"])
        assert value(trial, "tokens_per_second") == pytest.approx(tokens / step)
        # At 3.6 an hour a second costs a thousandth.
        assert value(trial, "cost_per_billion_tokens") == pytest.approx(1e6 * step / tokens)
        assert attempt["settings"]["process"] == "forked"
    assert not any(b"s3cret" in f.read_bytes() for f in store.rglob("*") if f.is_file())
    with sqlite3.connect(store / "index.sqlite") as index:
        assert index.execute("SELECT COUNT(*) FROM attempts WHERE outcome = 'ok'").fetchone() == (
            4,
        )
    assert "warm-up" in trainmark("show", "last", "lora seq=32 batch=1").stdout
    assert trainmark.json("list")["runs"][0]["ok_attempts"] == 4
    assert "environment is the same" in trainmark("rerun", "first", "--dry-run").stderr


@pytest.mark.torch
def test_every_kind_of_model_runs_and_images_count_samples(trainmark):
    shapes = ["tiny-gpt2", "tiny-bert", "tiny-t5", "tiny-mixtral", "tiny-vit"]
    trials = trainmark.json("model", *shapes, "--batch", 2, "--method", "full,lora", *QUICK)[
        "trials"
    ]
    assert [t["outcome"] for t in trials] == ["ok"] * 10
    assert value(trials[-1], "tokens_per_second") is None
    assert value(trials[-1], "samples_per_second") > 0


@pytest.mark.torch
def test_precisions_stay_finite_and_accumulation_counts(trainmark):
    trials = trainmark.json(
        "model", "tiny-llama", "--batch", 1, "--precision", "fp16,bf16-mixed", "--accumulate", 3,
        "--method", "full,qlora", "--checkpointing", "on", *QUICK,
    )["trials"]  # fmt: skip
    assert [t["outcome"] for t in trials] == ["ok"] * 4
    for trial in trials:
        assert 0 < value(trial, "loss") < 20
        assert value(trial, "tokens_per_second") * value(trial, "step_seconds") == pytest.approx(96)


@pytest.mark.fresh_python
@pytest.mark.torch
def test_transformers_4_works_from_a_config_file_with_interleaved_repeats(trainmark):
    config = json.loads((ROOT / "data/models.json").read_text())["tiny-llama"]
    (trainmark.folder / "my model").mkdir()
    (trainmark.folder / "my model/config.json").write_text(json.dumps(config), encoding="utf-8-sig")
    done = trainmark(
        "model", "my model", "--batch", "1,2", "--repeat", 2, "--format", "json", *QUICK,
        env=overlay("transformers4"),
    )  # fmt: skip
    document = json.loads(done.stdout)
    assert document["run"]["environment"]["transformers"].startswith("4.57")
    assert [line.split("batch=")[1][0] for line in done.stderr.splitlines()] == list("1212")
    rate = document["trials"][0]["metrics"]["tokens_per_second"]
    assert (rate["over"], rate["n"]) == ("attempts", 2)


@pytest.mark.torch
def test_running_out_of_memory_is_an_answer_and_the_grid_goes_on(trainmark):
    trials = trainmark.json(
        "model", "tiny-llama", "--batch", "20000,1", "--memory-limit", "2GiB", *QUICK
    )["trials"]
    assert [t["outcome"] for t in trials] == ["out-of-memory", "ok"]
    assert "allocate" in trials[0]["cause"]
    assert 0 < value(trials[1], "memory_headroom_bytes") < 2**31


@pytest.mark.fresh_python
@pytest.mark.torch
def test_a_killed_parent_is_restarted_and_ctrl_c_leaves_nothing(trainmark):
    process = trainmark.start(
        "model", "tiny-llama", "--batch", "1,2", "--seq", 32, "--steps", 10**6
    )
    store = trainmark.folder / ".trainmark/runs/1/jobs/0"

    def attempts_of(parent):
        """Unlike the child that checks whether forking is safe, they lead a session."""
        listing = subprocess.run(
            ["ps", "-o", "pid=,sid=", "--ppid", str(parent)], capture_output=True
        )
        return [
            int(pid) for pid, sid in map(bytes.split, listing.stdout.splitlines()) if pid == sid
        ]

    def family(attempt):
        wait_until((store / attempt).is_dir, 180)
        (agent,) = children_of(process.pid)
        parent = wait_until(lambda: [p for p in children_of(agent) if attempts_of(p)], 180)[0]
        return [agent, parent, *attempts_of(parent)]

    first = family("0000001")
    os.kill(first[1], signal.SIGKILL)
    second = family("0000002")
    process.send_signal(signal.SIGINT)
    _, err = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "starts again" in err and "trainmark resume 1" in err
    assert not any(map(is_running, first + second))
    outcomes = [t["outcome"] for t in trainmark.json("report", 1)["trials"]]
    assert outcomes == ["cancelled", "planned"]


@pytest.mark.torch
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["tiny-gpt2", "--seq", 4096], "hint: use --seq 1024 or less"),
        (["tiny-lama"], 'did you mean the built-in "tiny-llama"?'),
    ],
)
def test_bad_input_gets_one_message_and_stores_nothing(trainmark, words, message):
    done = trainmark("model", *words, status=2)
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not (trainmark.folder / ".trainmark").exists()


@pytest.mark.sanitized
def test_a_python_without_torch_is_told_what_to_install(trainmark):
    bare = trainmark.folder / "python"
    bare.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    bare.chmod(0o755)
    done = trainmark("model", "tiny-llama", "--python", bare, status=2)
    assert "pip install" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.sanitized
def test_a_worker_that_speaks_garbage_is_named(trainmark):
    babbler = trainmark.folder / "python"
    babbler.write_text("#!/bin/sh\necho 'not json' >&3\nexec sleep 600\n")
    babbler.chmod(0o755)
    done = trainmark("model", "tiny-llama", "--python", babbler, status=2, timeout=60)
    assert "broke the protocol" in done.stderr


@pytest.mark.torch
def test_a_login_node_without_torch_plans_what_transformers_would(trainmark):
    shapes = ("tiny-llama", "llama-3-8b", "mixtral-8x7b", "gemma-2b", "gpt2")
    words = ("model", *shapes, "--device", "cpu", "--devices", 4, "--dry-run", "--slurm")
    no_slurm = {"PATH": "/nowhere"}
    asked, read = (
        [t["parameters"] for t in trainmark.json(*words, *python, env=no_slurm)["trials"]]
        for python in ((), ("--python", "/bin/false"))
    )
    # It names the attention of only those families that have one default in every version.
    assert [each | {"attention": "sdpa"} for each in read] == asked


@pytest.mark.torch
def test_an_unsettled_trial_is_advised_to_repeat_only_if_it_does_not(trainmark):
    entry = "model: tiny-llama, device: cpu, seq: 16, batch: 1"
    (trainmark.folder / "benchmarks.yml").write_text(
        f"once: {{{entry}}}\ntwice: {{{entry}, repeat: 2}}\n"
    )
    trials = trainmark.json("run", "--tolerance", "0.001%", "--trial-budget", "0.3s")["trials"]
    assert all("unsettled" in trial["warning_codes"] for trial in trials)
    assert ["or use --repeat" in " ".join(trial["warnings"]) for trial in trials] == [True, False]
