"""Reads the time and small values without ever making the host wait for a GPU."""

import itertools
import os
from collections.abc import Sequence
from typing import Any

import torch

from .timeline import Mark

# A number, or a tensor that holds one once the step's last event has passed. None is unknown.
Later = Any

_IS_EMULATED = "TRAINMARK_GUARD" in os.environ  # A GPU then has no values.


def read_later(value: Any) -> Later:
    """Starts copying a single value to the host, without waiting for the GPU."""
    if not isinstance(value, torch.Tensor):
        return value
    value = value.detach()
    if hasattr(value, "to_local"):
        value = value.to_local()
    if value.numel() != 1:
        return None
    if value.is_cuda and not _IS_EMULATED:
        return value.to("cpu", non_blocking=True)
    return value.item() if value.is_cpu else None


class HostClock:
    def event(self) -> Any:
        return None

    def has_passed(self, mark: Mark) -> bool:
        return True

    def wait_for(self, mark: Mark) -> None:
        """Blocks until the mark has passed. Only for a script that has ended."""

    def durations(self, marks: Sequence[Mark]) -> list[float]:
        """Seconds from each mark to the next."""
        return [end.host - start.host for start, end in itertools.pairwise(marks)]


class GpuClock(HostClock):
    """Events on the stream that trains. A wait of the host counts only while the GPU is idle."""

    def __init__(self, device: Any) -> None:
        self._stream = torch.cuda.current_stream(device)
        self._spare: list[Any] = []

    def event(self) -> Any:
        if torch.cuda.is_current_stream_capturing():
            return None  # It would become part of the script's CUDA graph.
        event = self._spare.pop() if self._spare else torch.cuda.Event(enable_timing=True)
        event.record(self._stream)
        return event

    def has_passed(self, mark: Mark) -> bool:
        if torch.cuda.is_current_stream_capturing():
            return False
        return mark.event is None or mark.event.query()

    def wait_for(self, mark: Mark) -> None:
        if mark.event is not None:
            mark.event.synchronize()

    def durations(self, marks: Sequence[Mark]) -> list[float]:
        """Empty if a mark has no event. The events of all marks but the last are then reused."""
        events = [mark.event for mark in marks]
        if any(event is None for event in events):
            return []
        seconds = [start.elapsed_time(end) / 1000 for start, end in itertools.pairwise(events)]
        self._spare += events[:-1]
        return seconds
