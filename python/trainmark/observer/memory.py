"""The memory of the device that trains, read between steps."""

import ctypes
import resource
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import torch

_REST_PER_COST = 1000  # Counting the heap may take a thousandth of the time.
_FIRST_COUNTS = 40  # But these are made in any case, since a short measurement needs them.


@dataclass(frozen=True)
class Reading:
    peak: int | None = None
    held: int | None = None  # Now, between two steps. A leak shows in it.
    reserved: int | None = None


class _Mallinfo2(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_size_t)
        for name in (
            *("arena", "ordblks", "smblks", "hblks", "hblkhd"),
            *("usmblks", "fsmblks", "uordblks", "fordblks", "keepcost"),
        )
    ]


class HostMemory:
    """PyTorch keeps no count on a CPU, so the peak is the process's.

    What is held comes from glibc's `mallinfo2`: the resident size rises and falls by megabytes in
    a script that does not leak.
    """

    def __init__(self) -> None:
        self._heap = getattr(ctypes.CDLL(None), "mallinfo2", None)
        if self._heap is not None:
            self._heap.restype = _Mallinfo2
        self._next_count = 0.0
        self._counts = 0

    def read(self) -> Reading:
        held = None
        if self._heap is not None and (start := perf_counter()) >= self._next_count:
            facts = self._heap()
            held = facts.uordblks + facts.hblkhd  # In use on the heap, and mapped by malloc.
            self._counts += 1
            if self._counts >= _FIRST_COUNTS:
                self._next_count = start + _REST_PER_COST * (perf_counter() - start)
        return Reading(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024, held)


class GpuMemory:
    def __init__(self, device: Any) -> None:
        self._device = device

    def read(self) -> Reading:
        stats = torch.cuda.memory_stats_as_nested_dict(self._device)
        allocated = stats["allocated_bytes"]["all"]
        return Reading(
            allocated["peak"], allocated["current"], stats["reserved_bytes"]["all"]["peak"]
        )
