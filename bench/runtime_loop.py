"""An encoder for runtimes.py, and as a script the bare loop that takes turns with trainmark's.

trainmark does not time `make_batch`. So every few steps that hands the machine to the bare loop,
and waits until it has had as many. Usage of the script: RUNTIME SOCKET.
"""

import ctypes
import itertools
import os
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
from transformers import BertConfig, BertModel

BATCH, SEQ, VOCABULARY = 4, 64, 1000
TURN = 16  # Steps. In the first half, the other's idle threads may still spin.


class Encoder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        sizes = {"hidden_size": 256, "intermediate_size": 1024, "num_attention_heads": 4}
        self.bert = BertModel(BertConfig(vocab_size=VOCABULARY, num_hidden_layers=4, **sizes))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.bert(tokens).last_hidden_state


def build() -> tuple[Any, ...]:
    calls = itertools.count()

    def make_batch(size: int) -> torch.Tensor:
        if size == BATCH and next(calls) % TURN == TURN - 1:
            with socket.socket(socket.AF_UNIX) as other:
                other.connect(os.environ["BARE_LOOP"])
                other.sendall(str(ctypes.CDLL(None).sched_getcpu()).encode())
                other.recv(1)
        return torch.randint(VOCABULARY, (size, SEQ))

    return Encoder(), make_batch, lambda model, x: model(x).mean(), lambda model, x: model(x)


def bare_call(runtime: str, tokens: torch.Tensor) -> Callable[[], object]:
    """As each runtime's own guide has it, at one fixed shape."""
    model, array, threads = Encoder().eval(), tokens.numpy(), torch.get_num_threads()
    if runtime == "torch":
        return lambda: model(tokens)
    if runtime == "onnxruntime":
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        with tempfile.TemporaryDirectory() as folder:
            torch.onnx.export(model, (tokens,), f"{folder}/m.onnx", dynamo=True, verbose=False)
            session = onnxruntime.InferenceSession(f"{folder}/m.onnx", options)
        return lambda: session.run(None, {"tokens": array})
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    converted = openvino.convert_model(torch.export.export(model, (tokens,)))
    converted.reshape([BATCH, SEQ])
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    compiled = openvino.compile_model(converted, "CPU", settings)
    return lambda: compiled(array)


@torch.no_grad()
def serve_turns(runtime: str, address: str) -> None:
    """Prints the seconds of each turn's steps, a line a turn."""
    call = bare_call(runtime, torch.randint(VOCABULARY, (BATCH, SEQ)))
    cores = os.sched_getaffinity(0)
    with socket.create_server(address, family=socket.AF_UNIX) as server:
        print("ready", flush=True)
        while True:
            with server.accept()[0] as other:
                os.sched_setaffinity(0, {int(other.recv(16))})
                os.sched_setaffinity(0, cores)
                seconds = []
                for _ in range(TURN):
                    start = time.perf_counter()
                    call()
                    seconds.append(time.perf_counter() - start)
                print(*seconds, flush=True)


if __name__ == "__main__":
    serve_turns(*sys.argv[1:])
