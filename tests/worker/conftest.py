"""Drives the real worker through its protocol, as the agent does."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHAPES = json.loads((ROOT / "data/models.json").read_text())

# The degrees that the agent sends for a layout's name on a number of devices.
LAYOUTS = {
    ("none", 1): {},
    ("ddp", 1): {"replicate": 1},
    ("ddp", 2): {"replicate": 2},
    ("ddp", 3): {"replicate": 3},
    ("fsdp", 1): {"shard": 1},
    ("fsdp", 2): {"shard": 2},
    ("tp2", 2): {"tensor": 2},
    ("ddp+tp2", 4): {"replicate": 2, "tensor": 2},
    ("fsdp+tp2", 4): {"shard": 2, "tensor": 2},
    ("hsdp2", 4): {"replicate": 2, "shard": 2},
    ("pp2", 2): {"pipeline": 2},
    ("pp3", 3): {"pipeline": 3},
    ("cp2", 2): {"context": 2},
    ("ep2", 2): {"expert": 2},
    ("ddp+pp2", 4): {"replicate": 2, "pipeline": 2},
    ("fsdp+pp2", 4): {"shard": 2, "pipeline": 2},
    ("fsdp+cp2", 2): {"shard": 1, "context": 2},
    ("fsdp+cp2", 4): {"shard": 2, "context": 2},
    ("fsdp+ep2", 2): {"shard": 1, "expert": 2},
    ("fsdp+ep2", 4): {"shard": 2, "expert": 2},
    ("pp2+cp2", 4): {"pipeline": 2, "context": 2},
    ("pp2+ep2", 4): {"pipeline": 2, "expert": 2},
    ("pp2+tp2", 4): {"pipeline": 2, "tensor": 2},
    ("cp2+ep2", 4): {"context": 2, "expert": 2},
    ("cp2+tp2", 4): {"context": 2, "tensor": 2},
    ("ep2+tp2", 4): {"expert": 2, "tensor": 2},
    ("zero1", 2): {"replicate": 2, "zero_stage": 1},
    ("zero2", 2): {"replicate": 2, "zero_stage": 2},
    ("zero3", 2): {"replicate": 2, "zero_stage": 3},
}
NO_DEGREES = dict.fromkeys(
    ("replicate", "shard", "pipeline", "context", "expert", "tensor", "zero_stage"), 0
)

# A model file that calls a function of a test file when the worker loads it.
CALL = """
import json, pathlib, runpy, sys, torch
sys.path.append({python!r})
result = runpy.run_path({file!r})[{name!r}](*json.loads({arguments!r}))
pathlib.Path(__file__).with_name("result").write_text(json.dumps(result))
def build(): return torch.nn.Identity(), len, len
"""


@dataclass
class Reply:
    """The events that answered one request. `reply["built"]` is the first event of that name."""

    events: list
    log: str = ""
    status: int | None = None

    def all(self, name):
        return [event for event in self.events if event["event"] == name]

    def __getitem__(self, name):
        assert self.all(name), f"no {name} in {self.events}\n{self.log}"
        return self.all(name)[0]

    @property
    def losses(self):
        """The loss of each step, of a request that must have succeeded."""
        assert self["done"] and not self.status
        return [step["loss"] for step in self.all("step")]

    @property
    def peak(self):
        """The measured peak of a request that ran on one device, in bytes."""
        (peak,) = self["memory"]["peak_bytes"]
        return peak

    def warnings(self, event="built"):
        """The text of each warning, by its code."""
        return {each["code"]: each["text"] for each in self[event]["warnings"]}

    @property
    def traced_peak(self):
        return max(sum(point) for each in self["trace"]["segments"] for point in each["points"])


class Worker:
    """A worker process, unpacked under the name that the program gives it."""

    def __init__(self, folder, role="serve", prelude="", env=None):
        (folder / "trainmark_worker").symlink_to(ROOT / "python/trainmark/worker")
        self.socket, theirs = socket.socketpair()
        start = folder / "start.py"
        start.write_text(
            f"import os, sys\nif sys.argv[1] != 'rank': os.dup2({theirs.fileno()}, 3)\n{prelude}\n"
            "from trainmark_worker.main import main; main()\n"
        )
        self.process = subprocess.Popen(
            [sys.executable, start, role], pass_fds=[theirs.fileno()], env=os.environ | (env or {})
        )
        theirs.close()
        self.socket.settimeout(300)
        self.lines = self.socket.makefile()
        self.greeting = self.read() if role == "serve" else None

    def read(self):
        return json.loads(self.lines.readline())

    def close(self):
        self.lines.close()
        self.socket.close()
        return self.process.wait(60)

    def fork(self, request, log):
        """The parent's answer, and the channel to the child."""
        ours, theirs = socket.socketpair()
        ours.settimeout(300)
        line = json.dumps({"op": "fork", "request": request}) + "\n"
        socket.send_fds(self.socket, [line.encode()], [theirs.fileno(), log.fileno(), log.fileno()])
        theirs.close()
        return self.read(), ours

    def ask(self, request, steps=2, imports=None):
        with tempfile.TemporaryFile("w+") as log:
            answer, channel = self.fork(imports or request, log)
            assert answer["event"] == "forked", answer
            with channel:
                reply = self.converse(channel, request, steps)
            reply.status = self.read()["status"]
            log.seek(0)
            reply.log = log.read()
        return reply

    @staticmethod
    def converse(channel, request, steps=2):
        """Sends the request, asks for so many steps, and collects the events."""
        reply = Reply([])
        channel.sendall(json.dumps(request).encode() + b"\n")
        with channel.makefile() as lines:
            for line in lines:
                reply.events.append(json.loads(line))
                if reply.events[-1]["event"] in ("built", "step"):
                    op = "step" if len(reply.all("step")) < steps else "finish"
                    answer = {"op": op}
                    if rivals := request.get("rivals"):
                        answer["rival"] = len(reply.all("step")) % len(rivals)
                    channel.sendall(json.dumps(answer).encode() + b"\n")
        return reply

    @staticmethod
    def model(model, **fields):
        """A built-in shape, an id or path, or a config."""
        if isinstance(model, dict):
            return {"id": "custom", "config": model, **fields}
        return {"id": str(model), "config": SHAPES.get(model), **fields}

    @classmethod
    def request(cls, model="tiny-llama", *, task=None, trust=False, extra=None, **trial):
        if "layout" not in trial:
            degrees = LAYOUTS[trial.get("parallel", "none"), trial.get("devices", 1)]
            trial["layout"] = NO_DEGREES | degrees
        return {
            "protocol": 1,
            "op": "measure",
            "model": cls.model(model, task=task, trust_remote_code=trust),
            "device": "cpu",
            "trial": {"batch": 2, "seq": 16, **trial},
            **(extra or {}),
        }

    def measure(self, model="tiny-llama", steps=2, **options):
        return self.ask(self.request(model, **options), steps)

    def trace(self, model="tiny-llama", target=None, **options):
        """`target` has further fields of the request, such as the device to trace for."""
        return self.measure(model, extra={"op": "trace", **(target or {})}, **options)

    def describe(self, *models, **fields):
        models = [self.model(model, **fields) for model in models]
        return self.ask({"protocol": 1, "op": "describe", "models": models})

    def call(self, function, *arguments, imports=None):
        """Calls a test file's function in a forked attempt, where PyTorch is imported already.

        Arguments and result are JSON. The parent first imports what the request `imports` needs.
        """
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "call.py").write_text(
                CALL.format(
                    python=str(ROOT / "python"),
                    file=function.__code__.co_filename,
                    name=function.__name__,
                    arguments=json.dumps(arguments),
                )
            )
            models = [self.model(f"{folder}/call.py:build")]
            reply = self.ask({"protocol": 1, "op": "describe", "models": models}, imports=imports)
            assert reply["done"]
            return json.loads(Path(folder, "result").read_text())


@pytest.fixture(scope="session")
def shapes():
    return SHAPES


@pytest.fixture(scope="session")
def hub():
    """A stand-in for the Hugging Face hub on loopback, with its ways of refusing."""
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
    from threading import Thread

    refusals = {
        "gated": (401, "GatedRepo"),
        "absent": (401, "RepoNotFound"),
        "empty": (404, "EntryNotFound"),
    }
    body = json.dumps(SHAPES["tiny-gpt2"]).encode()

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.server.paths.append(self.path)
            status, code = refusals.get(self.path.split("/")[2], (200, None))
            self.send_response(status)
            if code:
                self.send_header("X-Error-Code", code)
            else:
                self.send_header("X-Repo-Commit", "a" * 40)
                self.send_header("ETag", '"config"')
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.paths = []
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def start_worker(tmp_path_factory, hub):
    import driver  # Not at the top: `Worker.call` runs this file where `driver` is not on the path.

    @contextlib.contextmanager
    def start(env=None, overlay=None, **options):
        """`overlay` names a folder of optional libraries."""
        libraries = driver.overlay(overlay) if overlay else {}
        folder = tmp_path_factory.mktemp("worker")
        offline = {
            "OMP_NUM_THREADS": "1",
            "HF_HOME": str(folder),
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        }
        worker = Worker(folder, env=offline | libraries | (env or {}), **options)
        try:
            yield worker
        finally:
            worker.close()

    return start


@pytest.fixture(scope="session")
def worker(start_worker):
    """One parent for all tests, so that torch is imported once."""
    with start_worker() as parent:
        yield parent


@pytest.fixture(scope="session")
def worker4(start_worker):
    """A parent with transformers 4."""
    with start_worker(overlay="transformers4") as parent:
        assert parent.describe()["machine"]["versions"]["transformers"].startswith("4.57")
        yield parent


@pytest.fixture(scope="session")
def deepspeed_worker(start_worker):
    """A parent that has imported DeepSpeed, which each attempt would otherwise do."""
    prelude = "from trainmark_worker.parallel import deepspeed; deepspeed.import_deepspeed('cpu')"
    with start_worker(overlay="deepspeed", prelude=prelude) as parent:
        yield parent


@pytest.fixture(scope="session")
def runtimes_worker(start_worker):
    with start_worker(overlay="runtimes") as parent:
        yield parent


@pytest.fixture(scope="session")
def emulated_worker(start_worker, cuda_build):
    from driver import emulated_gpu

    with start_worker(env=emulated_gpu("h100")) as parent:
        yield parent


@pytest.fixture(scope="session")
def threaded():
    """A prelude that makes forking unsafe. The probe that finds this out gives up sooner."""
    return (
        "import torch; torch.set_num_threads(2); torch.ones(1 << 20).sum()\n"
        "from trainmark_worker.machine import fork_safety; fork_safety._PROBE_SECONDS = 1"
    )


@pytest.fixture(scope="session")
def reference(worker):
    """`worker.measure`, for the runs that many tests compare with. Each is made once."""
    replies = {}

    def measure(**options):
        key = json.dumps(options, sort_keys=True)
        if key not in replies:
            replies[key] = worker.measure(**options)
        return replies[key]

    return measure


def save_checkpoint(folder):
    """Its weights are far from a fresh model's, so that its loss shows them."""
    import torch
    import transformers

    config = transformers.LlamaConfig(
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        vocab_size=301,
        initializer_range=0.3,
    )
    torch.manual_seed(7)
    model = transformers.LlamaForCausalLM(config)
    model.save_pretrained(folder)
    torch.manual_seed(1)
    tokens = torch.randint(config.vocab_size, (2, 16))
    Path(folder, "loss").write_text(str(model(tokens, labels=tokens).loss.item()))


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory, worker):
    """A folder with a small Llama, and in `loss` what transformers gets on the first batch."""
    folder = tmp_path_factory.mktemp("checkpoint")
    worker.call(save_checkpoint, str(folder))
    return folder


@pytest.fixture(params=["worker", "worker4"], ids=["transformers5", "transformers4"])
def each_worker(request):
    return request.getfixturevalue(request.param)
