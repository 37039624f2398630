"""The true values of small fake tensors that depend on no weight, for when a model reads them.

A mask that is built as floats is one: Longformer reads from it whether any token attends globally.
"""

import contextlib
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten

_VALUES = "true_values"  # An attribute of a fake tensor.
_IS_STALE = "is_stale"  # And of those values' storage, once unknown ones were written there.
# These take no value from their first argument.
_SHAPED_LIKE = (aten.new_zeros, aten.new_ones, aten.new_full, aten.zeros_like, aten.ones_like)
_MOST_VALUES = 1 << 22


def _values(tensor: torch.Tensor) -> torch.Tensor | None:
    if type(tensor) is not FakeTensor:
        return None if tensor.is_meta else tensor
    values = getattr(tensor, _VALUES, None)
    return None if values is None or hasattr(values.untyped_storage(), _IS_STALE) else values


def are_known(inputs: list[torch.Tensor]) -> bool:
    return all(_values(each) is not None for each in inputs)


def with_values(tree: Any) -> Any:
    """Fake tensors whose values are not known stay as they are."""
    return tree_map_only(FakeTensor, lambda t: t if _values(t) is None else _values(t), tree)


def follow(op: Any, args: Any, kwargs: Any, inputs: list[torch.Tensor], result: Any) -> None:
    """Repeats on the true values an operation that has run on fake tensors."""
    if op.overloadpacket in _SHAPED_LIKE and result.numel() <= _MOST_VALUES:
        shape = args[0].shape if "like" in op.__name__ else ()
        args, inputs = (torch.empty(shape, dtype=args[0].dtype), *args[1:]), []
    writes = op._schema.is_mutable
    if writes and not (inputs and hasattr(inputs[0], _VALUES)):
        return
    if are_known(inputs) and "empty" not in op.__name__ and op is not aten.randn.default:
        fakes = tree_leaves(result)
        is_small = all(type(each) is FakeTensor and each.numel() <= _MOST_VALUES for each in fakes)
        with contextlib.suppress(RuntimeError):  # A GPU's kernel, which has no values here.
            if is_small:
                true_args, true_kwargs = with_values((args, kwargs))
                for fake, values in zip(
                    fakes, tree_leaves(op(*true_args, **true_kwargs)), strict=True
                ):
                    setattr(fake, _VALUES, values)
                return
    if writes:
        setattr(getattr(inputs[0], _VALUES).untyped_storage(), _IS_STALE, True)
