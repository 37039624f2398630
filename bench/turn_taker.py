"""Trains a deep, thin Llama whenever profile_cost.py gives it a turn. Usage: SOCKET LAYERS [peer].

It has as many modules as a 7B model, so it costs an observer as much. Its products are tiny.
"""

import contextlib
import itertools
import socket
import sys
import time
from typing import Any

import psutil
import torch
from transformers import LlamaConfig, LlamaForCausalLM

address, layers, *peer = sys.argv[1:]
torch.manual_seed(0)
sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "vocab_size": 64}
model = LlamaForCausalLM(LlamaConfig(num_hidden_layers=int(layers), **sizes))
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
loader = torch.utils.data.DataLoader(torch.randint(64, (4096, 16)), 4)
batches = itertools.chain.from_iterable(itertools.repeat(loader))
around_step: Any = contextlib.nullcontext
if peer:
    import traceml_ai

    traceml_ai.init(mode="auto")
    around_step = traceml_ai.trace_step

with socket.socket(socket.AF_UNIX) as connection:
    connection.connect(address)
    turns = connection.makefile("rw")
    print("ready", file=turns, flush=True)
    while steps := int(turns.readline() or 0):
        start = time.perf_counter()
        for ids in itertools.islice(batches, steps):
            with around_step(model):
                model(input_ids=ids, labels=ids).loss.backward()
                optimizer.step()
                optimizer.zero_grad()
        seconds = (time.perf_counter() - start) / steps
        print(seconds, psutil.Process().memory_info().rss, file=turns, flush=True)
