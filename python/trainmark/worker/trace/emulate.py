"""The `emulate` request: steps the whole model on the emulated GPU until its allocator settles."""

import contextlib
import functools
import os
import socket
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from torch.overrides import TorchFunctionMode

from ..machine import emulator
from ..machine.allocator import cache_flushes
from ..machine.child import fork_child
from ..machine.device import open_device
from ..models.load import load_blueprint
from ..protocol.channel import Channel, ChannelClosedError, Message, error_in
from ..protocol.errors import WorkerError, explain
from ..protocol.request import ModelSpec, TrialRequest
from ..training.build import build_workload
from ..training.memory import forget_peak, memory_limit, watching_offloaded
from ..training.step import Step
from ..training.strategy import Strategy
from .flash import with_own_flash
from .idle_host import idle_host
from .packing import known_packing
from .stages import stages_to_try

_CUDA_VERSIONS = ("12", "13")
# The first step makes the optimizer's state, and DDP arranges its buckets anew in the second.
_FEWEST_STEPS = 3
_MOST_STEPS = 12
# The third micro-batch is the first that finds the cache as a whole earlier one left it.
_MICRO_BATCHES = 3
# If these are as they were after an earlier step, the allocator only repeats itself from now on.
_STATE = ("reserved_bytes", "allocated_bytes", "inactive_split_bytes", "inactive_split", "segment")


@dataclass
class _LastStep:
    number: int = 0
    flushes: int = 0
    invented_reads: int = 0


class _WithoutValues(TorchFunctionMode):
    """Leaves random inputs unwritten, since the host may have far less memory than the card."""

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in (torch.randn, torch.rand):
            return torch.empty(*args, **{k: v for k, v in kwargs.items() if k != "generator"})
        if func is torch.Tensor.to and args[0].is_cpu and args[0].is_floating_point():
            device, dtype, *_ = torch._C._nn._parse_to(*args[1:], **kwargs)
            if device is not None and device.type == "cuda":
                return torch.empty_like(args[0], device=device, dtype=dtype)
        return func(*args, **kwargs)


def run(channel: Channel, message: Message) -> None:
    _check_emulator()
    request = with_own_flash(TrialRequest.parse(message))
    if not request.trial.layout.pipeline:
        channel.send("verdict", **_verdict(request, records=message.get("record", False)))
        return
    # Each stage needs an allocator of its own, and so a process.
    stages = _in_child(lambda: stages_to_try(load_blueprint(request.model), request.trial))
    verdicts = []
    for stage in stages:
        verdicts.append(_in_child(functools.partial(_verdict, request, stage)))
        if not verdicts[-1]["fits"]:
            channel.send("verdict", **verdicts[-1])
            return
    # Each figure is that of the stage where it is highest.
    highest = {key: max(each[key] for each in verdicts) for key in verdicts[0]}
    channel.send("verdict", **highest)


def _verdict(request: TrialRequest, stage: int = 0, *, records: bool = False) -> Message:
    last = _LastStep()
    work = None
    offloads = request.trial.offload != "off"
    with emulator.supported_calls_only(), contextlib.ExitStack() as stack:
        strategy = _first_rank(request, stage)
        device = strategy.device
        refusals = _watch_refusals(device)
        offloaded: list[int] = []
        if offloads:
            stack.enter_context(idle_host())
        try:
            with memory_limit(device, request.memory_limit):
                step = build_workload(load_blueprint(request.model), request.trial, strategy).step
                forget_peak(device)
                if offloads:
                    offloaded = stack.enter_context(watching_offloaded(step))
                _settle(request.model, step, last)
            fits = True
            allocated = torch.cuda.max_memory_allocated(device)
            reserved = torch.cuda.max_memory_reserved(device)
            if records:
                inputs = _inputs_of(step)
                with known_packing(request.model, inputs[0]):
                    work = step.record(inputs)
        except Exception as error:
            if not refusals or explain(error).kind != "out-of-memory":
                raise  # The host's own lack of memory is no verdict on the GPU.
            fits = False
            allocated, reserved = refusals[-1]
    verdict: Message = {
        "fits": fits,
        "allocated": allocated,
        "reserved": reserved,
        "steps": last.number,
        "flushes": last.flushes,
        "invented_reads": last.invented_reads,
        "convolves": emulator.convolutions() > 0,
    }
    if work:
        verdict["work"] = work
    return verdict | ({"offloaded": max(offloaded)} if offloaded else {})


def _in_child(work: Callable[[], Any]) -> Any:
    """Returns what `work` returns in a process of its own. That must be JSON."""

    def serve(connection: socket.socket) -> None:
        channel = Channel(connection)
        try:
            channel.send("result", value=work())
        except Exception as error:
            channel.report(error)

    child = fork_child(serve)
    try:
        answer = child.channel.receive()
    except ChannelClosedError as error:
        raise WorkerError("failed", "the emulation of a stage ended without a result") from error
    finally:
        os.waitpid(child.pid, 0)
    if answer["event"] == "error":
        raise error_in(answer)
    return answer["value"]


def _check_emulator() -> None:
    """Call it before any use of CUDA, which without the emulator would reach a real GPU."""
    if (torch.version.cuda or "").split(".")[0] not in _CUDA_VERSIONS:
        message = f"PyTorch {torch.__version__} is not built for CUDA 12 or 13"
        raise WorkerError("unsupported", message)
    if not emulator.is_emulated():
        raise WorkerError("unsupported", "Python did not load the emulator")


def _first_rank(request: TrialRequest, stage: int) -> Strategy:
    """Rank 0, which has the largest shards. It runs alone: emulated NCCL waits for nobody."""
    device = open_device("cuda", request.trial.precision, runs_kernels=False)
    layout = request.trial.layout
    if not layout.is_distributed:
        return Strategy(device)
    from ..parallel.choose import rank_strategy
    from ..parallel.strategies import Ranks

    os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE=str(layout.devices))
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=layout.devices)
    try:
        return rank_strategy(device, layout, Ranks(predicted_stage=stage))
    except WorkerError as error:
        if error.kind == "missing-package":  # DeepSpeed, for which `model` refuses the trial too.
            error.kind = "unsupported"
        raise


def _watch_refusals(device: torch.device) -> list[tuple[int, int]]:
    """The allocated and reserved bytes at each refusal. By the time it is caught, many are free."""
    seen: list[tuple[int, int]] = []

    def note(*_: int) -> None:
        seen.append((torch.cuda.memory_allocated(device), torch.cuda.memory_reserved(device)))

    torch.cuda.init()
    torch._C._cuda_attach_out_of_memory_observer(note)
    return seen


def _settle(model: ModelSpec, step: Step, last: _LastStep) -> None:
    device = step.placement.device
    states: list[list[int]] = []
    while last.number < _MOST_STEPS:
        last.number += 1
        flushes, reads = cache_flushes(device), emulator.invented_reads()
        try:
            _run_step(model, step)
        finally:
            last.flushes = cache_flushes(device) - flushes
            last.invented_reads = max(last.invented_reads, emulator.invented_reads() - reads)
        counts = torch.cuda.memory_stats(device)
        states.append([counts[f"{name}.all.current"] for name in _STATE])
        if last.number >= _FEWEST_STEPS and states[-1] in states[:-1]:
            return


def _inputs_of(step: Step) -> list[Any]:
    with _WithoutValues():
        return step.make_inputs()


def _run_step(model: ModelSpec, step: Step) -> None:
    """Runs the first few micro-batches, but holds the inputs of all, as a measured step does."""
    inputs = _inputs_of(step)
    # DeepSpeed's engine counts the micro-batches itself.
    layout = step.trial.layout
    count = None if layout.zero_stage else _MICRO_BATCHES + layout.micro_batches_ahead
    with known_packing(model, inputs[0]):
        step.run(inputs[:count])
