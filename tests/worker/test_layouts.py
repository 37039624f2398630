"""Real ranks on gloo, over loopback."""

import json
import math
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from driver import is_running, wait_until

pytestmark = pytest.mark.torch

ADAPTED = {"method": "lora", "lora_targets": ["all-linear"]}

# Rank 1 does TROUBLE in its third step.
TROUBLED = """
import os, signal, time, torch
steps = 0
def loss(model, batch):
    global steps
    steps += 1
    if os.environ["RANK"] == "1" and steps == 3:
        TROUBLE
    return model(batch).sum()
def build():
    return torch.nn.Linear(4, 4), lambda size: torch.randn(size, 4), loss
"""


def same(reply):
    """Matches the reply's losses. One update moves a loss by a hundred times this tolerance."""
    return pytest.approx(reply.losses, abs=5e-6)


def troubled(folder, trouble):
    (folder / "net.py").write_text(TROUBLED.replace("TROUBLE", trouble))
    return f"{folder}/net.py:build"


@pytest.mark.parametrize("method", [{}, ADAPTED], ids=["full", "lora"])
@pytest.mark.parametrize(
    ("parallel", "devices", "replicas"),
    [("ddp", 2, 2), ("fsdp", 2, 2), ("tp2", 2, 1), ("ddp+tp2", 4, 2), ("fsdp+tp2", 4, 2)],
)
def test_a_layout_trains_as_one_process_does_on_the_global_batch(
    worker, reference, parallel, devices, replicas, method
):
    whole = reference(batch=8, steps=3, **method)
    options = {"batch": 4 // replicas, "accumulate": 2, "devices": devices, "parallel": parallel}
    split = worker.measure(steps=3, **options, **method)
    assert split.losses == same(whole)
    assert split["built"]["replicas"] == replicas
    for count in ("parameter_count", "trainable_parameter_count"):
        assert split["built"][count] == whole["built"][count]
    assert len(split["step"]["seconds"]) == devices
    figures = [values for name, values in split["memory"].items() if name != "event"]
    assert [len(values) for values in figures] == [devices] * 4


@pytest.mark.parametrize(
    ("parallel", "recipe"),
    [
        ("ddp", {"loss": "chunked"}),
        ("fsdp", {"loss": "chunked", "checkpointing": "selective", "optimizer": "adamw-foreach"}),
        ("fsdp", {"optimizer": "muon", "clip": 1}),
        ("tp2", {"optimizer": "muon"}),
        ("pp2", {"optimizer": "muon"}),
        ("fsdp", {"model": "tiny-mixtral", "method": "qlora"}),
    ],
    ids=str,
)
def test_recipes_train_alike_on_several_ranks(worker, parallel, recipe):
    batch = 1 if parallel.endswith("dp") else 2
    split = worker.measure(steps=3, devices=2, parallel=parallel, batch=batch, **recipe)
    # Muon works in bf16, where the order of a sum matters.
    assert split.losses == pytest.approx(worker.measure(steps=3, **recipe).losses, abs=1e-4)


@pytest.mark.parametrize("parallel", ["fsdp", "tp2"])
def test_transformers_4_shards_alike(worker4, parallel):
    split = worker4.measure(devices=2, parallel=parallel, batch=2 if parallel == "tp2" else 1)
    assert split.losses == same(worker4.measure())


@pytest.mark.parametrize(
    "changes",
    [
        {"model_type": "qwen3", "head_dim": 32, "tie_word_embeddings": True},
        {"model_type": "phi3", "pad_token_id": 0, "vocab_size": 2001},
    ],
    ids=["norms of heads and a tied head", "fused projections and an odd vocabulary"],
)
def test_tensor_parallelism_follows_the_plan_of_the_model(worker, shapes, changes):
    model = shapes["tiny-llama"] | {"architectures": None} | changes
    assert worker.measure(model, devices=2, parallel="tp2").losses == same(worker.measure(model))


def test_fsdp_shards_four_bit_weights(worker):
    split = worker.measure(method="qlora", batch=1, devices=2, parallel="fsdp")
    assert split.losses == same(worker.measure(method="qlora"))


def test_ranks_skip_an_overflowing_update_together(worker):
    options = {"precision": "fp16-mixed", "batch": 1, "seq": 2, "steps": 6}
    split = worker.measure(devices=2, parallel="tp2", **options)
    updates = [step["updated"] for step in split.all("step")]
    assert updates == [step["updated"] for step in worker.measure(**options).all("step")]
    assert not updates[0] and any(updates)


def test_no_rank_ever_holds_the_whole_of_a_large_model(worker, shapes):
    wide = {"hidden_size": 256, "intermediate_size": 2048, "num_hidden_layers": 20}
    model = shapes["tiny-llama"] | wide
    options = {"method": "lora", "batch": 1, "seq": 2, "steps": 1, "devices": 2, "parallel": "tp2"}
    large, small = worker.measure(model, **options), worker.measure(**options)
    assert large.losses == [pytest.approx(math.log(2000), abs=1.5)]
    whole = 4 * large["built"]["parameter_count"]
    assert max(large["memory"]["peak_bytes"]) < 0.55 * whole
    resident = [max(reply["memory"]["peak_device_bytes"]) for reply in (large, small)]
    assert resident[0] - resident[1] < 0.8 * whole


def test_the_peak_of_ddp_has_its_buckets(worker):
    reply = worker.measure(batch=1, seq=2, devices=2, parallel="ddp")
    expected = 5 * 4 * reply["built"]["parameter_count"]  # Weights, gradients, moments, buckets.
    assert reply["memory"]["peak_bytes"] == [pytest.approx(expected, rel=0.01)] * 2


@pytest.mark.parametrize(
    "options", [{}, {"devices": 2, "parallel": "tp2"}, {"devices": 1, "parallel": "fsdp"}], ids=str
)
def test_real_weights_give_the_loss_that_transformers_gets(worker, checkpoint, options):
    request = worker.request(checkpoint, **options)
    request["model"]["options"] = {"weights": "true"}
    expected = float((checkpoint / "loss").read_text())
    assert worker.ask(request, steps=1).losses == [pytest.approx(expected, abs=1e-4)]


@pytest.mark.parametrize(
    ("trouble", "kind", "words"),
    [
        ("raise ValueError('boom')", "failed", "rank 1: ValueError: boom"),
        ("torch.empty(1 << 50)", "out-of-memory", "rank 1: "),
        ("os.kill(os.getpid(), signal.SIGKILL)", "failed", "rank 1 was killed by SIGKILL"),
        ("os._exit(0)", "failed", "rank 1 exited with status 0"),
        ("time.sleep(600)", "timeout", "rank 1 hung"),
        ("os.kill(os.getpid(), signal.SIGSTOP)", "timeout", "rank 1 hung"),
    ],
)
def test_a_rank_in_trouble_is_named_as_the_root_cause(worker, tmp_path, trouble, kind, words):
    patience = {"hang_seconds": 2} if kind == "timeout" else {}
    model = troubled(tmp_path, trouble)
    reply = worker.measure(model, steps=5, devices=3, parallel="ddp", extra=patience)
    assert (reply["error"]["kind"], len(reply.all("step")), reply.status != 0) == (kind, 2, True)
    assert reply["error"]["message"].startswith(words)
    assert reply["error"].get("signal") == (signal.SIGKILL if "SIGKILL" in words else None)


def test_ranks_end_with_the_attempt(worker, tmp_path):
    model = troubled(
        tmp_path, f"open('{tmp_path}/pid', 'w').write(str(os.getpid())); time.sleep(600)"
    )
    request = worker.request(model, devices=2, parallel="ddp")
    with tempfile.TemporaryFile() as log:
        answer, channel = worker.fork(request, log)
    with channel, channel.makefile() as events:
        channel.sendall(json.dumps(request).encode() + b"\n")
        for _ in range(3):
            events.readline()
            channel.sendall(b'{"op": "step"}\n')
        pid = wait_until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
        os.kill(answer["pid"], signal.SIGKILL)
        assert worker.read()["event"] == "exited"
        wait_until(lambda: not is_running(pid))


def test_ranks_start_afresh_where_forking_is_unsafe_and_share_the_threads(
    start_worker, worker, threaded
):
    with start_worker(role="attempt", prelude=threaded) as fresh:
        reply = fresh.converse(fresh.socket, fresh.request(batch=1, devices=2, parallel="ddp"))
    assert reply.losses == same(worker.measure())
    assert reply["built"]["settings"]["threads_per_rank"] == "1"


def under_torchrun(worker, folder, request):
    (folder / "trainmark_worker").symlink_to(Path(__file__).parents[2] / "python/trainmark/worker")
    (folder / "start.py").write_text("from trainmark_worker.main import main; main()")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    command += ["start.py", "attempt", "--channel", "channel"]
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "channel"))
        listener.listen()
        listener.settimeout(300)
        variables = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
        with subprocess.Popen(command, cwd=folder, env=variables) as torchrun:
            with listener.accept()[0] as channel:
                reply = worker.converse(channel, request, steps=3)
            reply.status = torchrun.wait()
    return reply


def test_torchrun_can_start_the_ranks(worker, tmp_path):
    reply = under_torchrun(worker, tmp_path, worker.request(batch=1, devices=2, parallel="fsdp"))
    assert (reply.losses, reply.status) == (same(worker.measure(steps=3)), 0)


def test_under_torchrun_rank_0_reports_the_failure_of_another(worker, tmp_path):
    model = troubled(tmp_path, "torch.empty(1 << 50)")
    reply = under_torchrun(worker, tmp_path, worker.request(model, devices=2, parallel="ddp"))
    assert reply["error"]["kind"] == "out-of-memory"
    assert reply["error"]["message"].startswith("rank 1: ")
    assert reply.status != 0


@pytest.mark.parametrize("stage", ["zero1", "zero2", "zero3"])
def test_each_zero_stage_trains_as_one_process_does_in_less_memory_than_ddp(
    deepspeed_worker, reference, stage
):
    options = {"batch": 1, "accumulate": 2, "devices": 2, "steps": 3}
    replicated = reference(parallel="ddp", **options)
    reply = deepspeed_worker.measure(parallel=stage, **options)
    assert reply.losses == same(reference(batch=4, steps=3))
    assert max(reply["memory"]["peak_bytes"]) < min(replicated["memory"]["peak_bytes"])


def test_deepspeed_says_that_it_runs_bf16_as_mixed_precision(deepspeed_worker):
    layout = {"replicate": 1, "zero_stage": 1}
    built = deepspeed_worker.measure(layout=layout, precision="bf16", steps=0)["built"]
    assert [warning["code"] for warning in built["warnings"]] == ["deepspeed-differs"]


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        ("tiny-gpt2", {"devices": 2, "parallel": "tp2"}, "no tensor-parallel plan"),
        (
            "tiny-llama",
            {"devices": 3, "parallel": "tp2", "layout": {"tensor": 2}},
            "the layout tp2 does not run on 3 devices",
        ),
        ("tiny-llama", {"parallel": "fsdp", "optimizer": "adafactor"}, "sharded weights"),
    ],
)
def test_a_mix_that_the_agent_let_through_is_still_unsupported(worker, model, options, words):
    error = worker.measure(model, **options)["error"]
    assert (error["kind"], words in error["message"]) == ("unsupported", True)
