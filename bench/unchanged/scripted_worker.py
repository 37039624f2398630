"""Stands in for a Python with PyTorch: speaks the worker protocol, and answers from a seed.

Each request is added to the file $SCRIPTED_REQUESTS. Answers depend only on the released fields of
a request and on how many came before it. It starts for most cases, so it imports little.
"""

from __future__ import annotations

import json
import os
import socket
import sys
import zlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Message = dict[str, Any]

GIB = 2**30

# $SCRIPTED_WORKER changes these, as in "gpus=2 curve=peak".
SCRIPT = {
    "gpus": "0",
    "gib": "40",  # The memory of each GPU.
    "bf16": "yes",
    "lacks": "",  # Packages that are not installed.
    "seed": "0",
    "curve": "rising",  # Throughput against batch: rising, flat, peak or cliff.
    "knee": "16",  # The batch at which the curve bends.
    "wall": "1000000",  # The largest batch that does not run out of memory.
    "noise": "0.005",  # Between attempts.
    "jitter": "0.005",  # Between steps.
    "slowdown": "1",
    "faults": "",  # Names that `measure` and `trace` know, or the kind of an error.
    "faults_from": "1",  # The smallest batch that has them.
} | dict(word.split("=") for word in os.environ.get("SCRIPTED_WORKER", "").split())

VERSIONS = {
    "python": "3.11.2",
    "torch": "2.9.0",
    "cuda": "12.8",
    "transformers": "4.57.1",
    "peft": "0.17.1",
    "accelerate": "1.10.0",
    "bitsandbytes": "0.48.0",
    "gptqmodel": "4.2.0",
    "optimum": "2.0.0",
    "deepspeed": "0.18.0",
    "flash-attn": "2.8.3",
}
TASKS = {"bert": "masked-lm", "t5": "seq2seq", "vit": "image-classification"}
ERRORS = ("input", "missing-package", "unsupported", "out-of-memory", "timeout", "failed")
HUB_CONFIG = {
    "model_type": "llama",
    "hidden_size": 576,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "vocab_size": 49152,
    "max_position_embeddings": 8192,
}


class RefusalError(Exception):
    """Its arguments are the kind, the message and the hint of an `error` event."""

    model: str | None = None


class Channel:
    def __init__(self, descriptor: int) -> None:
        self.socket = socket.socket(fileno=descriptor)
        self.descriptors: list[int] = []
        self._pending = b""

    def send(self, event: str, **fields: object) -> None:
        self.socket.sendall(json.dumps({"event": event, **fields}).encode() + b"\n")

    def line(self) -> bytes:
        """Ends the process once the other side has closed."""
        while b"\n" not in self._pending:
            data, descriptors, _, _ = socket.recv_fds(self.socket, 65536, 3)
            if not data:
                os._exit(0)
            self._pending += data
            self.descriptors += descriptors
        line, self._pending = self._pending.split(b"\n", 1)
        return line


def scatter(*keys: object) -> float:
    """A number with mean 0 and deviation 1, fixed by the seed and the keys."""
    state = zlib.crc32(repr((SCRIPT["seed"], keys)).encode())
    total = 0.0
    for _ in range(3):
        state = ((state ^ state >> 15) * 0x2C1B3C6D + 1) % 2**32
        total += state / 2**31 - 1
    return total


def versions() -> dict[str, str]:
    return {name: text for name, text in VERSIONS.items() if name not in SCRIPT["lacks"].split(",")}


def setting(config: Message, *names: str) -> Any:
    return next((config[name] for name in names if name in config), None)


def facts_of(model: Message) -> Message:
    if model["id"].startswith("missing/"):
        raise RefusalError("input", f"{model['id']} is not a known model", "check its spelling")
    config: Message = model["config"] or HUB_CONFIG
    family = config.get("model_type")
    task = model["task"] or TASKS.get(family or "", "causal-lm")
    heads = setting(config, "num_attention_heads", "n_head", "num_heads")
    return {
        "id": model["id"],
        "config": config,
        "task": "custom" if ".py:" in model["id"] else task,
        "has_tokens": task != "image-classification",
        "max_context": setting(config, "max_position_embeddings", "n_positions"),
        "attention": "eager" if family == "t5" else "sdpa",
        "layers": setting(config, "num_hidden_layers", "n_layer", "num_layers"),
        "heads": heads,
        "kv_heads": config.get("num_key_value_heads", heads),
        "has_tp_plan": family in ("llama", "mistral", "mixtral", "qwen2", "gemma"),
    }


class Subject:
    """A rough transformer, in which every axis moves the memory or the time."""

    def __init__(self, request: Message) -> None:
        self.trial = trial = request["trial"]
        facts = facts_of(request["model"])
        self.layers = facts["layers"] or 2
        self.width = setting(facts["config"], "hidden_size", "n_embd", "d_model") or 128
        self.parameters = self.width * (12 * self.layers * self.width + 32000)
        adapters = 4 * self.layers * self.width * (trial["lora_rank"] or 8)
        self.trained = self.parameters if trial["method"] == "full" else adapters
        self.infers = trial["mode"] == "infer"
        self.tensor = int(trial["parallel"].partition("tp")[2] or 1)
        self.replicas = trial["devices"] // self.tensor
        self.batch = trial["batch"] or 1  # `fit` names none.
        faulty = self.batch >= int(SCRIPT["faults_from"])
        self.faults = SCRIPT["faults"].split(",") if faulty else []

    def live_bytes(self, batch: int) -> list[int]:
        """Of weights, gradients, optimizer state and activations."""
        trial = self.trial
        size = 2 if trial["precision"] in ("bf16", "fp16") else 4
        shards = trial["devices"] if trial["parallel"][:4] in ("fsdp", "zero") else self.tensor
        weights = self.parameters * (0.5 if trial["method"] in ("qlora", "gptq-lora") else size)
        gradients = 0 if self.infers else self.trained * size
        state = gradients * {"adamw": 2, "adamw-8bit": 0.6, "sgd": 0}.get(trial["optimizer"], 0.1)
        kept = 2 if self.infers else 3 + self.layers / 8 if trial["checkpointing"] else self.layers
        positions = batch * ((trial["seq"] or 197) + (trial["new_tokens"] or 0))
        per_position = self.width * kept * (30 if trial["attention"] == "eager" else 17)
        activations = positions * per_position * (4 if "32" in trial["precision"] else 2)
        return [int(part / shards) for part in (weights, gradients, state)] + [int(activations)]

    def step_seconds(self) -> float:
        """Seconds long, so that a search never finds the real start-up time to be longer."""
        trial = self.trial
        batch, knee = trial["batch"], int(SCRIPT["knee"])
        work = {
            "rising": knee + batch,
            "flat": max(knee, batch),
            "peak": knee + batch * batch / knee,
            "cliff": (knee + batch) * (1.6 if batch > 2 * knee else 1),
        }[SCRIPT["curve"]]
        recipe = [trial[axis] for axis in ("method", "precision", "parallel", "devices", "compile")]
        factor = (1 + 0.08 * scatter(recipe)) * (1.3 if trial["checkpointing"] else 1)
        length = (1 + (trial["seq"] or 0) / 1024) * (trial["accumulate"] or 1)
        return work / knee * factor * length * float(SCRIPT["slowdown"])

    def warnings(self) -> list[object]:
        if "warnings" not in self.faults:
            return []
        texts = {
            "missing-weights": f"the checkpoint lacks layer {self.batch + 2}; these start random",
            "ranks-share-cores": f"{self.batch + 2} ranks take turns on 2 CPU threads",
            "model-differs": f"the optimizer is not fused with {self.trial['method']}",
        }
        if "layout" not in self.trial:  # The release takes them without their codes.
            return list(texts.values())
        return [{"code": code, "text": text} for code, text in texts.items()]


def describe(channel: Channel, request: Message) -> None:
    gpus = [
        {"name": "NVIDIA A40", "uuid": f"GPU-{index:08}", "memory_bytes": int(SCRIPT["gib"]) * GIB}
        for index in range(int(SCRIPT["gpus"]))
    ]
    bf16 = bool(gpus) and SCRIPT["bf16"] == "yes"
    channel.send("machine", versions=versions(), gpus=gpus, bf16=bf16, threads=2)
    for model in request["models"]:
        try:
            channel.send("model", **facts_of(model))
        except RefusalError as refusal:
            refusal.model = model["id"]
            raise


def trace(channel: Channel, request: Message) -> None:
    subject = Subject(request)
    if "untraceable" in subject.faults:
        raise RefusalError("unsupported", "the model reads a tensor's value", "measure it")
    channel.send(
        "subject",
        layers=subject.layers,
        parameter_count=subject.parameters,
        trainable_parameter_count=subject.trained,
        capacity_bytes=int(SCRIPT["gib"]) * GIB if int(SCRIPT["gpus"]) else None,
        process_bytes=GIB // 4,
        warnings=subject.warnings(),
    )
    for batch in request["batches"]:
        weights, gradients, state, activations = subject.live_bytes(batch)
        points = {
            "forward": [weights, 0, state, activations],
            "backward": [weights, gradients, state, activations // 2],
            "update": [weights, gradients, state + gradients // 8, 0],
        }
        segments = [
            {"phase": phase, "micro_batch": 0, "part": "", "layer": None, "points": [point]}
            for phase, point in points.items()
        ]
        channel.send("trace", layers=subject.layers, batch=batch, segments=segments)


def build(channel: Channel, request: Message, subject: Subject) -> None:
    trial, faults = subject.trial, subject.faults
    room = request["memory_limit"] or int(SCRIPT["gib"]) * GIB
    if trial["batch"] > int(SCRIPT["wall"]) or sum(subject.live_bytes(trial["batch"])) > room:
        raise RefusalError("out-of-memory", "CUDA out of memory. Tried to allocate 2.00 GiB", None)
    for kind in set(faults) & set(ERRORS):
        raise RefusalError(kind, f"a scripted error of the kind {kind}", "a scripted cure")
    if "killed" in faults:
        os.kill(os.getpid(), 9)
    if "crash" in faults:
        os.write(2, b"Traceback (most recent call last):\nValueError: a scripted crash\n")
        os._exit(1)
    positions, new_tokens = trial["seq"] or 197, trial["new_tokens"]
    flops = {
        "trained": subject.trained * positions,
        "frozen": (subject.parameters - subject.trained) * positions,
        "attention": 2 * subject.layers * subject.width * positions**2,
    }
    channel.send(
        "built",
        parameter_count=subject.parameters,
        trainable_parameter_count=subject.trained,
        replicas=subject.replicas,
        tokens_per_sample=trial["seq"],
        decode_tokens_per_sample=new_tokens - 1 if new_tokens else None,
        flops=None if new_tokens else flops,
        settings={"learning_rate": "5e-05", "fused": "on"},
        warnings=subject.warnings(),
    )


def measure(channel: Channel, request: Message, number: int) -> None:
    subject = Subject(request)
    build(channel, request, subject)
    faults, ranks = subject.faults, subject.trial["devices"]
    level = subject.step_seconds() * (1 + float(SCRIPT["noise"]) * scatter(number))
    step = 0
    while json.loads(channel.line())["op"] == "step":
        step += 1
        seconds = level * (1 + float(SCRIPT["jitter"]) * scatter(number, step))
        seconds *= 3 if step == 1 or ("stalls" in faults and step % 5 == 0) else 1
        seconds *= 1 + 0.02 * step if "drift" in faults else 1
        fields: Message = {"seconds": [round(seconds, 5)] * ranks}
        if subject.trial["new_tokens"]:
            fields["first_token_seconds"] = [round(seconds / 4, 5)] * ranks
        if not subject.infers:
            fields["loss"] = None if "nan" in faults and step > 1 else 7 + 1 / step
        skipped = "overflow" in faults or ("skips" in faults and step < 3)
        channel.send("step", **fields, updated=not skipped)
    peak = sum(subject.live_bytes(subject.trial["batch"]))
    slowest = 1.5 + subject.trial["batch"] / 10 if "straggler" in faults else 1
    channel.send(
        "memory",
        peak_bytes=[peak] * ranks,
        peak_device_bytes=[peak + GIB] * ranks,
        peak_limited_bytes=[peak + GIB // 8] * ranks,
        solo_seconds=[1] * (ranks - 1) + [slowest] if ranks > 1 else None,
    )


def attempt(channel: Channel) -> int:
    request = json.loads(channel.line())
    with open(os.environ["SCRIPTED_REQUESTS"], "a+b") as log:
        log.write(json.dumps(request, sort_keys=True).encode() + b"\n")
        log.seek(0)
        number = len(log.readlines())
    try:
        if request["op"] == "measure":
            measure(channel, request, number)
        else:
            {"describe": describe, "trace": trace}[request["op"]](channel, request)
    except RefusalError as refusal:
        kind, message, hint = refusal.args
        channel.send("error", kind=kind, message=message, hint=hint, model=refusal.model)
        return 1
    channel.send("done")
    return 0


def serve(control: Channel) -> None:
    control.send("ready")
    while control.line():
        descriptors, control.descriptors = control.descriptors, []
        unsafe = "unsafe" in SCRIPT["faults"].split(",")
        child = -1 if unsafe else os.fork()
        if child == 0:
            os.setsid()
            os.dup2(descriptors[1], 1)
            os.dup2(descriptors[2], 2)
            control.socket.close()
            os._exit(attempt(Channel(descriptors[0])))
        for descriptor in descriptors:
            os.close(descriptor)
        if unsafe:
            control.send("unsafe", reason="a GPU driver is open")
        else:
            control.send("forked", pid=child)
            control.send("exited", status=os.waitpid(child, 0)[1])


def main() -> None:
    """The arguments are `start.py serve` or `start.py attempt`."""
    if sys.argv[-1] == "serve":
        serve(Channel(3))
    os._exit(attempt(Channel(3)))
