"""Makes the host compute nothing on large tensors, as the emulated GPU computes nothing.

An offloaded model has its weights, gradients and optimizer state in the host's memory. Here they
get addresses whose pages are never written, so they take neither memory nor time.
"""

import contextlib
import math
import mmap
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ..machine.operations import tensors_in
from ..protocol.errors import WorkerError
from .kernels import aten_operation

_LARGE = 1 << 16  # Values. Smaller tensors hold sizes, flags and scales, which are read.
_MAP_NORESERVE = 0x4000

# What FSDP, DeepSpeed and the optimizers do to whole shards. One that is missing here only costs.
_WRITES = (
    *("copy_", "zero_", "fill_.Scalar", "add_.Tensor", "mul_.Tensor", "div_.Tensor"),
    *("lerp_.Scalar", "addcmul_", "addcdiv_", "sqrt_", "_fused_adamw_"),
)
_MAKES = (
    "cat",
    "add.Tensor",
    "mul.Tensor",
    "div.Tensor",
    "sqrt",
    "linalg_vector_norm",
    "sum.dim_IntList",
)


@contextlib.contextmanager
def idle_host() -> Iterator[None]:
    if not hasattr(torch.library, "get_kernel"):
        raise WorkerError("unsupported", "offloading is emulated only with PyTorch 2.9 or later")
    library = torch.library.Library("aten", "IMPL")
    stand_ins = dict.fromkeys(_WRITES, _unwritten) | dict.fromkeys(_MAKES, _uncomputed)
    stand_ins |= dict.fromkeys(("empty.memory_format", "empty_strided"), _unbacked)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of overriding a kernel.
        for name, stand_in in stand_ins.items():
            library.impl(name, _kernel(name, stand_in), "CPU", with_keyset=True)
    try:
        yield
    finally:
        library._destroy()


def _kernel(name: str, stand_in: Callable[..., Any]) -> Callable[..., Any]:
    """A stand-in returns NotImplemented to leave the work to PyTorch's own kernel."""
    op = aten_operation(name)
    original = torch.library.get_kernel(op, "CPU")
    wants_tensor = [str(each.type) == "Tensor" for each in op._schema.arguments]

    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        result = stand_in(op, args, kwargs)
        if result is not NotImplemented:
            return result
        # A number that stood for a tensor has become a number again on its way here.
        given = (
            torch.tensor(each) if wants and not torch.is_tensor(each) else each
            for each, wants in zip(args, wants_tensor, strict=False)
        )
        return original.call_boxed(keys, *given, **kwargs)

    return kernel


def _has_large(args: Any) -> bool:
    return any(each.numel() >= _LARGE and each.is_floating_point() for each in tensors_in(args))


def _unwritten(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if not _has_large(args[0]):
        return NotImplemented
    return args[0] if op._schema.returns else None


def _uncomputed(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if not _has_large(args):
        return NotImplemented
    shapes = torch.utils._pytree.tree_map_only(torch.Tensor, lambda each: each.to("meta"), args)
    result = op(*shapes, **kwargs)
    return torch.zeros(result.shape, dtype=result.dtype)


def _unbacked(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Linux refuses an allocation that is larger than its memory, unless it reserves none."""
    dtype, count = kwargs.get("dtype") or torch.get_default_dtype(), math.prod(args[0])
    if count < _LARGE or not dtype.is_floating_point or kwargs.get("pin_memory"):
        return NotImplemented
    layout = (
        torch.empty_strided(*args, device="meta") if args[1:] else torch.empty(*args, device="meta")
    )
    size = layout.untyped_storage().nbytes() // layout.itemsize * dtype.itemsize
    pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE)
    storage = torch.frombuffer(pages, dtype=torch.uint8).untyped_storage()
    return torch.empty(0, dtype=dtype).set_(storage, 0, layout.shape, layout.stride())
