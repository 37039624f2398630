"""Looks through a script's data for its largest batch, and has the script step on that.

Once training has begun, its loader is read on for some seconds. The script then gets as many
batches as were read, so its epoch keeps its length: the first few over and over, and the largest
while `serves_largest` is set.
"""

import copy
import functools
import math
import weakref
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import torch

from .masks import Masks

Function = Callable[..., Any]

_DEEPEST = 4
_MOST_KEPT = 16
_MOST_KEPT_VALUES = 1 << 24


@dataclass
class Stream:
    """What one pass over a DataLoader has given."""

    count: int = 0
    total: int | None = None
    is_read: bool = False
    is_whole: bool = False
    varies: bool = False
    # The batch with the most values and the one with the longest rows, each after its measure.
    largest: list[tuple[int, Any]] = field(default_factory=lambda: [(-1, None)] * 2)
    _measures: list[tuple[int, int]] = field(default_factory=list)  # The first, and the last.
    _kept: list[Any] = field(default_factory=list)
    owed: int = 0  # Batches that were read ahead, and that the script has yet to get.
    # For each of those that was served, by its id: how many batches the script had got with it.
    _served_at: dict[int, int] = field(default_factory=dict)

    def awaits_largest(self, passes: int) -> bool:
        """A script may hold batches in a queue of its own, so this counts its backward passes."""
        due = max(self._served_at.get(id(batch), self.count) for _, batch in self.largest)
        return self.varies and bool(self._kept) and passes < due

    def note(self, batch: Any) -> None:
        shapes = list(_shapes_in(batch, _DEEPEST))
        rows = (size for shape in shapes for size in shape[1:])
        measures = sum(map(math.prod, shapes)), max(rows, default=0)
        # The last batch of an epoch may be short, so each is judged when the next comes.
        self.varies |= len(set(self._measures)) > 1 or measures > min(
            self._measures, default=measures
        )
        self._measures[1:] = [measures]
        beaten = [at for at, measure in enumerate(measures) if measure > self.largest[at][0]]
        kept = copy.deepcopy(batch) if beaten else None
        for at in beaten:
            self.largest[at] = measures[at], kept
        self.count += 1

    def keep(self, batch: Any) -> None:
        has_room = len(self._kept) * self.largest[0][0] < _MOST_KEPT_VALUES
        if has_room and len(self._kept) < _MOST_KEPT:
            self._kept.append(batch)
        self.owed += 1

    def serve(self, largest: int | None) -> Any:
        self.owed -= 1
        if largest is not None:
            self._served_at.setdefault(id(self.largest[largest][1]), self.count - self.owed)
        self._kept.append(self._kept.pop(0))
        return copy.deepcopy(self._kept[-1] if largest is None else self.largest[largest][1])


class ReadAhead:
    def __init__(self, seconds: float, masks: Masks) -> None:
        self.training: list[Stream] = []  # Those that gave the first step its data.
        self.serves_largest: int | None = None  # A place in `Stream.largest`.
        self._seconds = seconds
        self._masks = masks
        self._passes = 0
        self._streams: weakref.WeakKeyDictionary[Any, Stream] = weakref.WeakKeyDictionary()

    def awaits_largest(self) -> bool:
        return any(stream.awaits_largest(self._passes) for stream in self.training)

    def begin_backward(self) -> None:
        self._passes += 1
        if self._passes == 1:
            self.training = [each for each in self._streams.values() if not each.is_whole]

    def around_fetch(self, fetch: Function) -> Function:
        @functools.wraps(fetch)
        def wrapper(iterator: Any) -> Any:
            stream = self._streams.get(iterator)
            if stream is None and not self._passes:
                stream = self._streams[iterator] = Stream(total=_length_of(iterator))
            if stream is None:
                return self._seen(fetch(iterator))
            if self._passes and not stream.is_read and torch.is_grad_enabled():
                self._read(stream, functools.partial(fetch, iterator))
            if stream.owed:
                return stream.serve(self.serves_largest)
            return self._next(stream, functools.partial(fetch, iterator))

        return wrapper

    def _seen(self, batch: Any) -> Any:
        self._masks.see(batch)
        return batch

    def _next(self, stream: Stream, fetch: Function) -> Any:
        try:
            batch = self._seen(fetch())
        except StopIteration:
            stream.is_whole = True
            raise
        stream.note(batch)
        return batch

    def _read(self, stream: Stream, fetch: Function) -> None:
        stream.is_read = True
        end = perf_counter() + self._seconds / max(len(self.training), 1)
        try:
            while perf_counter() < end:
                stream.keep(self._next(stream, fetch))
        except StopIteration:
            pass


def _length_of(iterator: Any) -> int | None:
    try:
        return len(iterator)
    except (TypeError, NotImplementedError):
        return None


def _shapes_in(value: Any, depth: int) -> Iterator[tuple[int, ...]]:
    """Text and lists of numbers count by their length, since they may yet become tensors."""
    if isinstance(value, torch.Tensor) and value.is_nested:
        yield (value.numel(),)
    elif hasattr(value, "shape"):
        yield tuple(value.shape)
    elif isinstance(value, str | bytes) or (
        isinstance(value, list | tuple) and value and isinstance(value[0], int | float)
    ):
        yield (1, len(value))
    elif depth > 0:
        inner = (
            value if isinstance(value, Mapping | list | tuple) else getattr(value, "__dict__", ())
        )
        for each in inner.values() if isinstance(inner, Mapping) else inner:
            yield from _shapes_in(each, depth - 1)
