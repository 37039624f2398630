"""Records each allocation and release of a step, and afterwards sums them by what they were for."""

import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum

import torch


class Use(IntEnum):
    """The order of the numbers in a point."""

    WEIGHTS = 0
    GRADIENTS = 1
    OPTIMIZER = 2
    TEMPORARY = 3
    LOGITS = 4
    SAVED = 5  # For the backward pass.


@dataclass(frozen=True)
class Place:
    """Where in a step an operation runs."""

    phase: str
    micro_batch: int = 0
    part: str = ""  # A stack of layers, or what follows one.
    layer: int | None = None


@dataclass
class _Block:
    size: int = 0
    use: Use = Use.TEMPORARY
    in_forward: bool = False  # A forward pass made it.
    on_host: bool = False  # It is offloaded, and so no part of a point.


@dataclass
class Ledger:
    sizes: set[int] = field(default_factory=set)  # That storages have been given.
    in_forward: bool = False
    offloaded: int = 0  # The most bytes on the host, in what `take_points` last returned.
    _live: dict[int, _Block] = field(default_factory=dict)
    _watchers: dict[int, object] = field(default_factory=dict)
    _events: list[tuple[_Block, int] | Place] = field(default_factory=list)

    def add(self, tensor: torch.Tensor, use: Use = Use.TEMPORARY) -> bool:
        """Counts its storage until that is freed. False if it is counted already, as a view is."""
        storage = tensor.untyped_storage()
        key = storage._cdata
        if key in self._live:
            return False
        self._live[key] = _Block(use=use, in_forward=self.in_forward)
        self._watchers[key] = weakref.ref(storage, lambda _: self._release(key))
        self._resize(self._live[key], storage.nbytes())
        return True

    def resized(self, storage: torch.UntypedStorage) -> None:
        if block := self._live.get(storage._cdata):
            self._resize(block, storage.nbytes())

    def label(self, tensors: Iterable[torch.Tensor], use: Use) -> None:
        """Sets what the tensors are for. That holds for their whole life, the past too."""
        for tensor in tensors:
            self._block_of(tensor).use = use

    def is_on_host(self, tensor: torch.Tensor) -> bool:
        block = self._live.get(tensor.untyped_storage()._cdata)
        return block is not None and block.on_host

    def place(self, tensors: Iterable[torch.Tensor], *, on_host: bool) -> None:
        """Sets where the tensors lie. That holds for their whole life, as a label does."""
        for tensor in tensors:
            self._block_of(tensor).on_host = on_host

    def end_forward(self) -> None:
        """What a forward pass made and is still there has been saved for the backward pass."""
        self.in_forward = False
        for block in self._live.values():
            if block.in_forward and block.size and block.use == Use.TEMPORARY:
                block.use = Use.SAVED

    def mark(self, place: Place, scratch: int = 0) -> None:
        """A moment that may be the peak, at which a kernel also holds `scratch` bytes."""
        block = _Block()
        self._events += [(block, scratch), place, (block, -scratch)]

    def take_points(self) -> dict[Place, list[list[int]]]:
        """The bytes of each use at each mark since the last call.

        An optimizer makes its state in the first step and has it in every other, so that counts
        from the start.
        """
        live = list(self._live.values())
        sums = [0] * len(Use)
        sums[Use.OPTIMIZER] = sum(b.size for b in live if b.use == Use.OPTIMIZER and not b.on_host)
        on_host = self.offloaded = 0
        points: dict[Place, list[list[int]]] = {}
        events, self._events = self._events, [(b, b.size) for b in live]
        for event in events:
            if isinstance(event, Place):
                points.setdefault(event, []).append(sums.copy())
            elif event[0].on_host:
                on_host += event[1]
                self.offloaded = max(self.offloaded, on_host)
            elif event[0].use != Use.OPTIMIZER:
                sums[event[0].use] += event[1]
        return points

    def _block_of(self, tensor: torch.Tensor) -> _Block:
        local = getattr(tensor, "_local_tensor", tensor)  # A DTensor's share.
        self.add(local)
        return self._live[local.untyped_storage()._cdata]

    def _resize(self, block: _Block, size: int) -> None:
        self._events.append((block, size - block.size))
        block.size = size
        self.sizes.add(size)

    def _release(self, key: int) -> None:
        del self._watchers[key]
        self._resize(self._live.pop(key), 0)
