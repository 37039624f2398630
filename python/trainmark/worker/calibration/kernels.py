"""Times one kernel of each kind that a step is priced by, at rising sizes."""

import contextlib
import functools
import itertools
import statistics
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch.nn import functional

from ..machine.device import gpu_has_bf16, synchronise
from ..machine.operations import Recorder
from ..protocol.channel import Message

_TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_PASSES = 3  # Over all curves, so that a disturbance of a few seconds spoils one of three values.
_SECONDS_A_POINT = {"cpu": 0.03, "cuda": 0.04}
_SUSTAINED_SECONDS = 0.3  # For a GPU's largest products, which meet its power limit.
_LONGEST_CALL = 0.08  # A curve ends where one call takes longer.
_ROW = 512
_KEPT_BYTES = 48 << 20
_MOST_COPIES = 32
_MOVING = ("filled", "streamed", "strided", "special", "rows", "reduced", "random", "update")


@dataclass(frozen=True)
class _Point:
    size: float  # Its place on the curve.
    work: float  # FLOPs or bytes of one call.
    call: Callable[[], Any]
    is_sustained: bool = False


Points = Callable[[], Iterator[_Point]]


class _Bench:
    def __init__(self, device: torch.device, name: str) -> None:
        self._device, self._type = device, _TYPES.get(name, torch.float32)
        self._on_gpu = device.type == "cuda"

    def _random(self, *shape: int) -> torch.Tensor:
        """Random values, since a GPU draws less power on zeros and may then run faster."""
        return torch.rand(shape, device=self._device, dtype=self._type) - 0.5

    def products(self) -> Iterator[_Point]:
        """The three matrix products of a linear layer: forward, and its two gradients."""
        for width in (256, 512, 1024, 2048, 4096, 8192) if self._on_gpu else _doublings(32, 1024):
            rows = 2 * width
            given, weight = self._random(rows, width), self._random(rows, width)
            made = self._random(rows, rows)

            def call(x: Any = given, w: Any = weight, y: Any = made) -> None:
                x @ w.T, y @ w, y.T @ x

            flops = 2 * rows * rows * width
            yield _Point(flops, 3 * flops, call, self._on_gpu and width >= 4096)

    def attention(self, width: int, *, backward: bool) -> Iterator[_Point]:
        queries = 1 << (18 if self._on_gpu else 12)
        for length in (256, 1024, 4096, 16384) if self._on_gpu else _doublings(32, 1024):
            shape = (queries // length // 4, length, 4, width)
            inputs = [self._random(*shape).requires_grad_().transpose(1, 2) for _ in range(3)]

            def forward(inputs: Any = inputs) -> torch.Tensor:
                return functional.scaled_dot_product_attention(*inputs, is_causal=True)

            def back(output: Any, inputs: Any = inputs) -> Callable[[], Any]:
                return lambda: torch.autograd.grad(output, inputs, output, retain_graph=True)

            flops = 2 * queries * length * width * (2.5 if backward else 1)
            yield _Point(length, flops, back(forward()) if backward else forward)

    def memory(self, kind: str) -> Iterator[_Point]:
        largest = 1 << (27 if self._on_gpu else 24)
        for count in _doublings(largest >> (12 if self._on_gpu else 14), largest, 4):
            size = count * self._type.itemsize
            copies = max(min(_KEPT_BYTES // size, _MOST_COPIES), 1)
            made = [self._moving(kind, self._random(count // _ROW, _ROW)) for _ in range(copies)]
            calls = [call for calls, _ in made for call in calls]
            for call in calls:
                call()
            yield _Point(made[0][1] * size, made[0][1] * size, _in_rotation(calls, copies))

    def _moving(self, kind: str, values: torch.Tensor) -> tuple[list[Callable[[], Any]], float]:
        """The calls that stand for `kind`, and how many tensors of this size each moves."""
        other, row = values.clone(), values[0].clone()
        if kind == "update":
            values.grad = other
            return [torch.optim.AdamW([values], fused=True).step], 8
        halves = values.view(-1, 8, _ROW // 8).transpose(0, 1)
        calls: dict[str, tuple[list[Callable[[], Any]], float]] = {
            "filled": ([lambda: torch.zeros_like(values)], 1),
            "streamed": ([lambda: values * other], 3),
            "strided": ([lambda: values * row, halves.contiguous], 2),
            "special": ([lambda: functional.silu(values), lambda: functional.gelu(values)], 2),
            "rows": (
                [lambda: values.softmax(-1), lambda: functional.layer_norm(values, [_ROW])],
                2,
            ),
            "reduced": ([lambda: values.sum(-1), lambda: values.sum(0)], 1),
            "random": ([lambda: torch.empty_like(values).bernoulli_(0.9)], 2),
        }
        return calls[kind]


def _in_rotation(calls: list[Callable[[], Any]], results: int) -> Callable[[], None]:
    """Cycles through the calls and keeps their results, so that caches are as cold as in a step."""
    turns = itertools.cycle(calls)
    kept: deque[Any] = deque(maxlen=results)
    return lambda: kept.append(next(turns)())


def _doublings(first: int, last: int, factor: int = 2) -> Iterator[int]:
    while first <= last:
        yield first
        first *= factor


def _seconds_of(call: Callable[[], Any], device: torch.device, at_least: float) -> float:
    """The mean time of a call. They run in growing batches, so a GPU seldom waits for the host."""
    call()
    synchronise(device)
    count, start = 0, time.perf_counter()
    while (seconds := time.perf_counter() - start) < at_least or not count:
        run = count // 2 + 1
        for _ in range(run):
            call()
        synchronise(device)
        count += run
    return seconds / count


def _curves(device: torch.device) -> dict[str, Points]:
    formats = ["fp32", "bf16"]
    if device.type == "cuda":
        formats = ["fp32", "tf32", "bf16", "fp16"] if gpu_has_bf16() else ["fp32", "fp16"]
    curves: dict[str, Points] = {}
    for name in formats:
        bench = _Bench(device, name)
        curves[f"product {name}"] = bench.products
        if name == "tf32":
            continue
        for width, backward in itertools.product((32, 64, 128), (False, True)):
            if width > 32 or device.type == "cpu":
                title = f"attention{'-backward' * backward} {name} {width}"
                curves[title] = functools.partial(bench.attention, width, backward=backward)
        for kind in _MOVING:
            # The two formats of 16 bits share these curves.
            title = f"{kind} {name.replace('fp16', 'bf16')}"
            curves.setdefault(title, functools.partial(bench.memory, kind))
    return curves


def measure_curves(device: torch.device, tell: Callable[[float], None]) -> Message:
    """Maps each curve's name to its (size, rate) points. `tell` gets the share that is done."""
    curves = _curves(device)
    rates: dict[str, dict[float, list[float]]] = {name: {} for name in curves}
    for done, (name, points) in enumerate(list(curves.items()) * _PASSES):
        tell(done / (_PASSES * len(curves)))
        torch.backends.cuda.matmul.allow_tf32 = name.endswith("tf32")
        with contextlib.suppress(torch.OutOfMemoryError):  # A small card's curve ends sooner.
            for point in points():
                wanted = _SUSTAINED_SECONDS if point.is_sustained else _SECONDS_A_POINT[device.type]
                seconds = _seconds_of(point.call, device, wanted)
                rates[name].setdefault(point.size, []).append(point.work / seconds)
                if seconds > _LONGEST_CALL:
                    break
    return {
        name: [[size, statistics.median(each)] for size, each in curve.items()]
        for name, curve in rates.items()
        if curve
    }


def measure_launching(device: torch.device) -> Message:
    """The time and the operations of a model so narrow that its kernels take next to none."""
    config = transformers.LlamaConfig(
        vocab_size=32,
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=4,
        num_attention_heads=2,
    )
    model = transformers.LlamaForCausalLM(config).to(device)
    tokens = torch.zeros(1, 8, dtype=torch.long, device=device)

    def step() -> None:
        model(tokens, labels=tokens, use_cache=False).loss.backward()
        model.zero_grad()

    seconds = statistics.median(_seconds_of(step, device, 0.2) for _ in range(5))
    with Recorder(device) as recorder:
        step()
    return {"seconds": seconds, "work": recorder.phases()}
