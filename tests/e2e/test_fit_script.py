"""`fit --cmd`: an unchanged script on the emulated GPU."""

import json
import os
import socket
import struct
import textwrap
from pathlib import Path

import pytest
from driver import LOOPBACK, ROOT, emulated_gpu, value

pytestmark = [pytest.mark.torch, pytest.mark.fresh_python, pytest.mark.usefixtures("cuda_build")]

MIB = 2**20
FINETUNE = ROOT / "tests/e2e/scripts/finetune.py"
SHAPES = json.loads((ROOT / "data/models.json").read_text())
# A row of 1,024 numbers takes 1 MiB in the model.
HEAD = """\
import os, sys, torch
from torch import nn
from torch.utils.data import DataLoader

model = nn.Linear(1, 256).cuda()
optimizer = torch.optim.SGD(model.parameters(), 0.01)

def step(x):
    loss = model(x.cuda()[..., None]).relu().mean()
    loss.backward()
    optimizer.step()
    return loss

"""
FIRST_LINE = HEAD.count("\n") + 1


def fit(trainmark, body, *flags, cmd="train.py", **options):
    (trainmark.folder / "train.py").write_text(HEAD + textwrap.dedent(body).lstrip("\n"))
    words = ("fit", "--cmd", cmd, "--gpu=h100", "--memory-limit=1GiB", *flags)
    return trainmark.json(*words, timeout=200, **options)["trials"][0]


def files_in(folder):
    found = (
        each for each in folder.rglob("*") if each.is_file() and ".trainmark" not in each.parts
    )
    return {str(each.relative_to(folder)): each.read_bytes() for each in found}


@pytest.mark.sanitized
def test_the_answer_is_for_the_longest_batch_of_the_data(trainmark):
    body = """
        rows = [torch.ones(1024 * (60 if at == 700 else 1)) for at in range(1000)]
        pad = lambda rows: nn.utils.rnn.pad_sequence(rows, batch_first=True)
        for batch in DataLoader(rows, 10, collate_fn=pad): step(batch)
    """
    trial = fit(trainmark, body)
    assert trial["outcome"] == "predicted-out-of-memory"
    assert "on the largest batch of its data, at train.py:9" in trial["cause"]
    unread = fit(trainmark, body, "--read-ahead=off")
    assert unread["outcome"] == "ok" and "only 3% of the data was read" in unread["warnings"][0]
    assert not {"loss", "largest_batch"} & set(unread["metrics"])
    assert unread["metrics"]["step_seconds"]["over"] == "prediction"


def test_the_largest_batch_runs_by_itself_and_one_more_does_not(trainmark):
    body = """
        torch.cuda.set_per_process_memory_fraction(2**30 / torch.cuda.mem_get_info()[1])
        try:
            for x in DataLoader(torch.ones(200, 2**15), int(sys.argv[1]), num_workers=1): step(x)
            print(torch.cuda.max_memory_allocated())
        except torch.OutOfMemoryError:
            print(0)
    """
    trial = fit(trainmark, body, cmd="train.py {batch}")
    batch = int(trial["parameters"]["batch"])
    assert value(trial, "largest_batch") == batch and value(trial, "parameter_count") == 512
    assert trial["warning_codes"] == ["run-not-seen"]
    trainmark.variables |= emulated_gpu("h100")
    peaks = [int(trainmark.python("train.py", each)) for each in (batch, batch + 1)]
    assert peaks == [value(trial, "peak_memory_bytes"), 0]


def test_a_search_ends_where_the_data_does(trainmark):
    body = "while True: [step(x) for x in DataLoader(torch.ones(2, 8), int(sys.argv[1]))]"
    trial = fit(trainmark, body, cmd="train.py {batch}")
    assert trial["parameters"]["batch"] == "2" and "grow no more" in trial["warnings"][-1]


def test_enough_steps_reach_the_evaluation_at_the_end_of_an_epoch(trainmark):
    body = """
        while True:
            for batch in DataLoader(torch.ones(20, 1024)): step(batch)
            with torch.no_grad(): model(torch.ones(2000 * 1024, 1).cuda())
    """
    trial = fit(trainmark, body, "--steps=20")
    assert f"in an evaluation, at train.py:{FIRST_LINE + 2}" in trial["cause"]
    before = fit(trainmark, body, "--steps=19")
    assert before["outcome"] == "ok" and "no evaluation was seen" in before["warnings"][0]


def test_nothing_is_saved_removed_or_uploaded_though_the_script_runs_to_its_end(trainmark):
    (trainmark.folder / "out").mkdir()
    for name in ("best.pt", "old.pt", "log"):
        (trainmark.folder / "out" / name).write_text("precious")
    body = """
        import atexit, numpy, pickle, shutil, socket, subprocess
        shutil.rmtree("out"); os.makedirs("out")
        os.makedirs("data"); open("data/partial", "w").write("rows")
        os.rename("data/partial", "data/rows")
        torch.save(torch.arange(3), "data/tokens")
        assert open("data/rows").read() == "rows" and torch.load("data/tokens").sum() == 3
        features = numpy.lib.format.open_memmap("features.npy", "w+", shape=(8,))
        log, new_log = open("out/log", "a"), open("data/log", "w")
        connect = lambda: socket.create_connection(("127.0.0.1", int(sys.argv[1])))
        early = connect()
        for _ in range(2): print(step(torch.ones(8)).item(), file=log, flush=True)
        print("loss", file=new_log, flush=True)
        torch.save(model.state_dict(), "out/best.pt")
        torch._C.PyTorchFileWriter("out/best.pt").write_end_of_file()
        pickle.dump(model, open("out/best.tmp", "wb")); os.replace("out/best.tmp", "out/best.pt")
        os.makedirs("out/step-2")
        numpy.save("out/step-2/weights", model.weight.detach().cpu().numpy())
        subprocess.run("rm out/old.pt; echo garbage > out/best.pt; cp train.py out/", shell=True)
        atexit.register(lambda: open("out/last.pt", "w").write("garbage"))
        for send in (lambda: early.sendall(b"weights"), connect):
            try: send()
            except OSError: print("refused")
    """
    with socket.create_server(("127.0.0.1", 0)) as server:
        trial = fit(trainmark, body, cmd=f"train.py {server.getsockname()[1]}")
        server.setblocking(False)
        with server.accept()[0] as early:
            assert early.recv(100) == b""
        with pytest.raises(BlockingIOError):
            server.accept()
    assert trial["outcome"] == "ok", trial["cause"]
    logs = Path(trial["attempts"][0]["settings"]["logs"])
    assert (logs / "stdout.log").read_text() == "refused\n" * 2
    files = files_in(trainmark.folder)
    del files["train.py"]
    kept = {f"out/{name}": b"precious" for name in ("best.pt", "old.pt", "log")}
    assert files == kept and not (trainmark.folder / "data").exists()


@pytest.mark.parametrize(
    ("line", "outcome", "cause"),
    [
        ("torch.fft.rfft(torch.ones(8).cuda())", "unsupported", "does not support cufftCreate"),
        ("1 / step(torch.ones(8)).item()", "failed", "ZeroDivisionError"),
        ("__import__('ctypes').string_at(model.weight.data_ptr(), 4)", "failed", "egmentation"),
    ],
)
def test_a_script_that_cannot_be_emulated_gets_its_line(trainmark, line, outcome, cause):
    trial = fit(trainmark, line, status=1)
    assert trial["outcome"] == outcome
    assert trial["cause"].startswith(f"train.py:{FIRST_LINE}") and cause in trial["cause"]


def test_a_branch_or_mask_on_computed_values_is_warned_of_and_the_mask_keeps_all(trainmark):
    body = """
        model.register_forward_hook(lambda module, x, y: y * 2 if y.sum() > 0 else y)
        model.register_forward_hook(lambda module, x, y: y[y.sum(1) > 0].repeat(1, 8))
        while True: step(torch.ones(10 * 1024)).item()
    """
    trial = fit(trainmark, body)
    assert trial["warning_codes"] == [*["invented-branch"] * 2, "data-not-seen", "run-not-seen"]
    assert f"invents, at train.py:{FIRST_LINE};" in trial["warnings"][0]
    assert f"does not know, at train.py:{FIRST_LINE + 1};" in trial["warnings"][1]
    assert value(trial, "peak_memory_bytes") > 2 * 80 * MIB


def test_the_longest_batch_is_awaited_behind_a_queue_of_the_scripts_own(trainmark):
    body = """
        rows = iter(DataLoader([torch.ones(1024 * (600 if at == 90 else 1)) for at in range(99)]))
        queue = [next(rows) for _ in range(15)]
        for row in rows: queue.append(row); step(queue.pop(0))
    """
    assert fit(trainmark, body, "--steps=1")["outcome"] == "predicted-out-of-memory"


def test_one_rank_of_a_launcher_stands_for_512(trainmark):
    body = """
        import torch.distributed as dist
        from torch.distributed.fsdp import fully_shard
        dist.init_process_group("cpu:gloo,cuda:nccl", device_id=torch.device("cuda:0"))
        dist.all_reduce(torch.ones(1).cuda(), group=dist.new_group([0, 1]))
        dist.all_gather_object([None] * 512, "scores")
        dist.all_reduce(torch.ones(1))
        model = nn.Sequential(model, *(nn.Linear(256, 256) for _ in range(2)), *(
            nn.Sequential(nn.Linear(256, 2**15), nn.Linear(2**15, 256)) for _ in range(20)))
        for part in (*model, model): fully_shard(part)
        optimizer = torch.optim.AdamW(model.parameters())
        while True: step(torch.ones(8))
    """
    command = f"torchrun {' '.join(LOOPBACK)} --nproc-per-node=8 train.py"
    trial = fit(trainmark, body, "--devices=512", cmd=command)
    assert trial["outcome"] == "ok" and "all 512 ranks" in " ".join(trial["warnings"])
    assert value(trial, "parameter_count") * 4 > 1280 * MIB


def write_empty_weights(folder, config):
    """A file of holes, which takes no room on the disk."""
    wide, deep = config["hidden_size"], config["intermediate_size"]
    narrow = wide * config["num_key_value_heads"] // config["num_attention_heads"]
    shapes = dict.fromkeys(("model.embed_tokens", "lm_head"), (config["vocab_size"], wide))
    shapes["model.norm"] = (wide,)
    layer = {"self_attn.q_proj": (wide, wide), "self_attn.o_proj": (wide, wide)}
    layer |= {"self_attn.k_proj": (narrow, wide), "self_attn.v_proj": (narrow, wide)}
    layer |= {
        "mlp.gate_proj": (deep, wide),
        "mlp.up_proj": (deep, wide),
        "mlp.down_proj": (wide, deep),
    }
    layer |= {"input_layernorm": (wide,), "post_attention_layernorm": (wide,)}
    for at in range(config["num_hidden_layers"]):
        shapes |= {f"model.layers.{at}.{name}": shape for name, shape in layer.items()}
    header, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 4 * shape[0] * (*shape, 1)[1]
        header[f"{name}.weight"] = {"dtype": "F32", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode().ljust(2**16 - 8)
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text)
    os.truncate(folder / "model.safetensors", 2**16 + end)


def test_a_trainer_of_8b_weights_takes_little_of_the_host_and_saves_nothing(trainmark):
    write_empty_weights(trainmark.folder / "llama", SHAPES["llama-3-8b"])
    command = f"{FINETUNE} llama --lora --batch 2 --uneven --every 3 --steps 4"
    trainmark.variables["USE_HUB_KERNELS"] = "0"  # Else transformers downloads some for a GPU.
    process = trainmark.start("fit", "--cmd", command, "--gpu=h100", "--steps=9", "--format=json")
    document = process.stdout.read()
    largest_process_bytes = 1024 * os.wait4(process.pid, 0)[2].ru_maxrss
    assert largest_process_bytes < 2048 * MIB
    (trial,) = json.loads(document)["trials"]
    # It runs to its end, so no further step is left to be recorded for a time.
    assert (trial["outcome"], trial["warning_codes"]) == (
        "ok",
        ["invented-values", "no-predicted-time"],
    )
    assert value(trial, "peak_memory_bytes") > 39 * 2**30  # At 1,024 tokens it would be 28 GiB.
    assert not (trainmark.folder / "output").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--gpu=h100"], "needs MODEL... or --cmd"),
        (["gpt2", "--cmd=a", "--gpu=h100"], "both a model and --cmd"),
        (["gpt2", "--steps=3"], "--steps is for fit with --cmd"),
        (["--cmd=a", "--gpu=h100", "--seq=8"], "--seq is for a model"),
        (["--cmd=a", "--gpu=mi250"], "NVIDIA's GPUs only"),
        (["--cmd=a", "--gpu=h100", "--batch=4"], "--batch has nothing to fill"),
        (["--cmd=a", "--gpu=h100", "--read-ahead=soon"], "--read-ahead"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_runs(trainmark, words, message):
    assert message in trainmark("fit", *words, status=2).stderr
