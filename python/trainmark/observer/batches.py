"""Counts the samples and tokens of a batch. What its shape does not say stays unknown."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from .clock import read_later
from .timeline import Batch

_IDS = (torch.int64, torch.int32)
_DEEPEST = 3


def leading_tensors(value: Any, depth: int = _DEEPEST) -> list[Any]:
    """The tensors among the first few items of each container, so a long list costs nothing."""
    if isinstance(value, torch.Tensor):
        return [value]
    if isinstance(value, Mapping):
        value = list(value.values())
    if depth == 0 or not isinstance(value, tuple | list):
        return []
    return [tensor for item in value[:4] for tensor in leading_tensors(item, depth - 1)]


def of_call(named: dict[str, Any], embeds: bool, is_batch_first: bool) -> Batch:
    """The batch that a model was called with. `named` is in the order of its signature."""
    first = next(iter(named.values()), None)
    if isinstance(first, Mapping):
        named = dict(first)
    ids = named.get("input_ids")
    # A list may hold a tensor for each sample, or one for each field.
    if ids is None and not isinstance(first, list):
        ids = next((each for each in leading_tensors(named) if each.dim() > 0), None)
    else:
        embeds = True
    if not isinstance(ids, torch.Tensor) or ids.is_nested:
        return Batch()
    batch = _of_text(ids, named.get("attention_mask")) if embeds else Batch()
    batch.address = ids.data_ptr() if type(ids) is torch.Tensor else 0
    # One dimension of floats may be a single sample's features.
    if is_batch_first and ids.dim() > ids.is_floating_point():
        batch.samples = ids.shape[0]
    return batch


def of_fetch(value: Any, indices: int | None) -> Batch:
    """The batch that a loader gave. `indices` is how many samples it asked for, if known."""
    batch = Batch()
    if isinstance(value, Mapping) and isinstance(ids := value.get("input_ids"), torch.Tensor):
        batch = _of_text(ids, value.get("attention_mask"))
    batch.samples = indices
    if indices == 1:
        wrapped = (each for each in leading_tensors(value) if not each.is_nested and each.dim() > 2)
        batch.inner = next((each.shape[1] for each in wrapped), None)
    return batch


def _of_text(ids: Any, mask: Any) -> Batch:
    """Counts tokens if `ids` is a matrix of them."""
    if ids.dim() != 2 or ids.dtype not in _IDS or ids.is_nested:
        return Batch()
    batch = Batch(tokens=ids.numel(), length=ids.shape[1])
    if isinstance(mask, torch.Tensor) and mask.shape == ids.shape and not mask.is_floating_point():
        batch.real_tokens = read_later(mask.count_nonzero())
    return batch


def total(values: Sequence[Any]) -> float | None:
    """The sum; None if there is no value, or one is unknown."""
    if not values or any(value is None for value in values):
        return None
    return sum(map(float, values))
