"""The device that a prediction is for: this machine's, or a GPU that the agent describes."""

from dataclasses import dataclass

import torch

from ..machine.device import gpu_has_bf16, open_device
from ..machine.fork_safety import start_threads
from ..machine.linux import status_bytes
from ..protocol.channel import Message
from ..protocol.request import TrialRequest
from .kernels import CpuKernels, GpuKernels, Kernels


@dataclass(frozen=True)
class Target:
    kernels: Kernels
    capacity_bytes: int | None  # Of a GPU that is here.
    process_bytes: int | None  # What a worker on a CPU takes before it has any tensor.
    gpu_name: str | None = None  # Of a GPU that is here.


def find_target(request: TrialRequest, gpu: Message | None) -> Target:
    if request.device == "cpu":
        open_device("cpu", request.trial.precision)
        start_threads()
        # A limit counts what is mapped; the machine runs out only of what is used.
        return Target(
            CpuKernels(), None, status_bytes("VmData" if request.memory_limit else "RssAnon")
        )
    capacity = name = None
    if gpu is None:
        device = open_device(request.device, request.trial.precision)
        capacity = torch.cuda.get_device_properties(device).total_memory
        name = torch.cuda.get_device_name(device)
    # Flash attention came with the same generation as bf16.
    has_flash = gpu_has_bf16() if gpu is None else gpu["bf16"]
    never_masks = request.trial.wants_flash_attention
    return Target(GpuKernels(has_flash, never_masks), capacity, None, name)
