"""Follows offloaded tensors between the host and a GPU, where fake tensors all lie on the CPU."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._python_dispatch import TorchDispatchMode

from ..machine.operations import tensors_in
from .ledger import Ledger
from .tracer import Tracer


@contextlib.contextmanager
def watching_moves(tracer: Tracer) -> Iterator[None]:
    """FSDP moves a shard by `to(device, non_blocking=…)`, which here would return the same one."""
    ledger = tracer.ledger

    def moved(tensor: torch.Tensor, *args: Any, **kwargs: Any) -> torch.Tensor:
        if list(map(type, args)) != [torch.device] or list(kwargs) != ["non_blocking"]:
            return torch.Tensor.to(tensor, *args, **kwargs)
        copy = tensor.clone()
        ledger.place([copy], on_host=not ledger.is_on_host(tensor))
        return copy

    FakeTensor.to = moved
    try:
        with _StayingOnHost(ledger):
            yield
    finally:
        del FakeTensor.to  # The inherited one shows again.


class _StayingOnHost(TorchDispatchMode):
    """What is made from a tensor on the host, such as the optimizer's state, is there too."""

    def __init__(self, ledger: Ledger) -> None:
        super().__init__()
        self._ledger = ledger

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(kind is not FakeTensor and kind is not torch.Tensor for kind in types):
            return NotImplemented
        result = op(*args, **(kwargs or {}))
        first = next(tensors_in(args), None)
        if first is not None and not op._schema.is_mutable and self._ledger.is_on_host(first):
            self._ledger.place(tensors_in(result), on_host=True)
        return result
