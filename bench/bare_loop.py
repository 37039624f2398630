"""A plain PyTorch loop that shares no code with trainmark: the baseline of the benchmarks.

Imports once, then reads "METHOD BATCH STEPS" lines, forks for each, and prints the seconds of its
steps as JSON. With several batches, "METHOD 8,16,24 ROUNDS", each gets a process, they take turns,
and it prints each round's step time for each.
"""

import ctypes
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

import bitsandbytes  # noqa: F401  peft would import it in every LoRA child.
import torch
import torch._dynamo  # The optimizer would import it in every child.
from peft import LoraConfig, get_peft_model
from transformers import LlamaConfig, LlamaForCausalLM

CONTEXT = 128
SHAPES = Path(__file__).resolve().parents[1] / "data/models.json"
WARMUP = 4
SHORTEST_TURN = 0.08


def build(method: str, batch: int) -> Callable[[], float]:
    """Gives a function that makes one step, and returns its seconds."""
    config = LlamaConfig(**json.loads(SHAPES.read_text())["tiny-llama"] | {"use_cache": False})
    model = LlamaForCausalLM(config)
    if method == "lora":
        model = get_peft_model(model, LoraConfig(r=8, task_type="CAUSAL_LM"))
    model.train()
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=5e-5, fused=True)

    def step() -> float:
        tokens = torch.randint(config.vocab_size, (batch, CONTEXT))
        start = time.perf_counter()
        model(input_ids=tokens, labels=tokens).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return time.perf_counter() - start

    return step


def train(method: str, batch: int, steps: int) -> list[float]:
    step = build(method, batch)
    return [step() for _ in range(steps)]


def serve_turns(method: str, batch: int, line: Connection) -> None:
    step = build(method, batch)
    line.send([step() for _ in range(WARMUP)])
    cores, current_core = os.sched_getaffinity(0), ctypes.CDLL(None).sched_getcpu
    while (core := line.recv()) is not None:
        # Cores differ, so a turn that uses only some begins where the last ended.
        if torch.get_num_threads() < len(cores):
            os.sched_setaffinity(0, {core})
            os.sched_setaffinity(0, cores)
        seconds = [step()]
        while sum(seconds) < SHORTEST_TURN:
            seconds.append(step())
        usual = statistics.median(seconds[1:] or seconds)  # The first has cold caches.
        line.send((usual, current_core()))


def take_turns(method: str, batches: list[int], rounds: int) -> list[list[float]]:
    lines = []
    for batch in batches:
        ours, theirs = Pipe()
        if os.fork() == 0:
            serve_turns(method, batch, theirs)
            os._exit(0)
        theirs.close()
        ours.recv()
        lines.append(ours)
    seconds = []
    core = min(os.sched_getaffinity(0))
    for number in range(rounds):
        order = -1 if number % 2 else 1
        turns = []
        for line in lines[::order]:
            line.send(core)
            usual, core = line.recv()
            turns.append(usual)
        seconds.append(turns[::order])
    for line in lines:
        line.send(None)
        os.wait()
    return seconds


if __name__ == "__main__":
    for request in sys.stdin:
        name, sizes, count = request.split()
        if os.fork() == 0:
            if "," in sizes:
                print(json.dumps(take_turns(name, list(map(int, sizes.split(","))), int(count))))
            else:
                print(json.dumps(train(name, int(sizes), int(count))))
            sys.stdout.flush()
            os._exit(0)
        if os.wait()[1] != 0:
            sys.exit("the loop failed")
