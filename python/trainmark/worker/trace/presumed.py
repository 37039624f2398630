"""Answers the reads of a transformers model whose answer does not depend on its weights.

Its values are finite, its checks pass, and an image of noise is no padding. Any other read is
still refused, since a guess could skip work that a real step does.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor

aten = torch.ops.aten

_TRUTH = "presumed_truth"  # An attribute of a fake mask, all of whose values are known to be that.
_NEVER = (aten.isnan, aten.isinf)
_KEEPS_TRUTH = (aten.any, aten.all, aten.bitwise_or, aten.bitwise_and, aten.logical_or)
_IMAGE_DIMENSIONS = 4


def note_truth(op: Any, inputs: list[torch.Tensor], result: Any) -> None:
    """Marks a fake mask whose values are presumed all true or all false."""
    if not isinstance(result, torch.Tensor) or result.dtype != torch.bool:
        return
    truths = {getattr(each, _TRUTH, None) for each in inputs}
    if op.overloadpacket in _NEVER:
        setattr(result, _TRUTH, False)
    elif op.overloadpacket in _KEEPS_TRUTH and truths in ({True}, {False}):
        setattr(result, _TRUTH, truths.pop())
    elif op is aten.all.default:  # A check, such as that each box has its corners in order.
        setattr(result, _TRUTH, True)


def presumed_result(op: Any, args: Any) -> Any:
    """What the operation is taken to return; None if it must run as usual."""
    if op is aten._local_scalar_dense.default:
        return getattr(args[0], _TRUTH, None)
    if op is aten.equal.default:  # D-FINE would skip a loss for equal outputs.
        return args[0].untyped_storage() is args[1].untyped_storage()
    is_image = op is aten.eq.Scalar and args[0].dim() == _IMAGE_DIMENSIONS
    if is_image and args[0].is_floating_point() and not args[0].requires_grad:
        return torch.zeros(args[0].shape, dtype=torch.bool)
    if op.overloadpacket is aten._ctc_loss:
        return _ctc_loss(*args[:4])
    if op.overloadpacket is aten._ctc_loss_backward:
        return _like(args[1], args[1].shape)
    return None


def _ctc_loss(scores: torch.Tensor, _targets: Any, _frames: Any, lengths: Any) -> Any:
    """The losses, and the table of paths that the backward pass needs."""
    frames, batch, _ = scores.shape
    return _like(scores, (batch,)), _like(scores, (batch, frames, 2 * int(max(lengths)) + 1))


def _like(tensor: Any, shape: Any) -> torch.Tensor:
    meta = torch.empty(shape, dtype=tensor.dtype, device="meta")
    return FakeTensor(tensor.fake_mode, meta, tensor.fake_device)


def with_known_mask(args: Any, is_in_layer: bool) -> Any:
    """Outside the layers a mask drops padding, and there is none. Within, it routes to experts."""
    indices = [
        torch.ones(each.shape, dtype=torch.bool)
        if type(each) is FakeTensor and each.dtype == torch.bool and not is_in_layer
        else each
        for each in args[1]
    ]
    return args[0], _as_positions(indices)


def _as_positions(indices: list[Any]) -> list[Any]:
    """Fake tensors know the shape that whole numbers select, and not that of a mask."""
    positions: list[Any] = []
    for each in indices:
        is_mask = type(each) is torch.Tensor and each.dtype == torch.bool
        positions += each.nonzero().unbind(1) if is_mask else [each]
    return positions


@contextlib.contextmanager
def costs_of_zero() -> Iterator[None]:
    """A detector has scipy match its boxes to the targets. Every matching needs the same memory."""

    def zeros(tensor: FakeTensor, *_: object, **__: object) -> Any:
        import numpy

        return numpy.zeros(tensor.shape)

    FakeTensor.__array__ = zeros
    try:
        yield
    finally:
        del FakeTensor.__array__  # The inherited one shows again.
