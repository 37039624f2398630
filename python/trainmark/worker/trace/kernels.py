"""What a device's kernels allocate that shapes alone do not show.

Fake tensors lie on the CPU, since PyTorch cannot run autograd or autocast for a GPU that is absent.
For a GPU, the operations that it treats differently are replaced while tracing.
"""

import contextlib
import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

aten = torch.ops.aten

_FLOAT_BYTES = 4
_WIDEST_FLASH_HEAD = 256
_EFFICIENT_SHARES_KEYS = "2.16"  # Known to; an older PyTorch is taken to need the plain product.
_HALVES = (torch.float16, torch.bfloat16)

# What autocast runs in fp32 on a GPU and not on a CPU, from ATen/autocast_mode.h.
_CASTS_INPUTS = (
    "exp",
    "expm1",
    "log",
    "log1p",
    "log2",
    "reciprocal",
    "rsqrt",
    "pow.Tensor_Scalar",
    "pow.Tensor_Tensor",
    "softplus",
    "layer_norm",
    "rms_norm",
    "group_norm",
    "logsumexp",
    "cosine_similarity",
    "nll_loss",
)
_SETS_TYPE = ("softmax.int", "log_softmax.int", "cumsum", "sum", "sum.dim_IntList")


class Kernels:
    is_gpu = False

    def installed(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def scratch(self, op: Any, args: Any, outputs: list[torch.Tensor]) -> int:
        """Bytes that the kernel holds only while it runs."""
        return 0


class CpuKernels(Kernels):
    def scratch(self, op: Any, args: Any, outputs: list[torch.Tensor]) -> int:
        if torch.Tag.pointwise in op.tags and outputs and outputs[0].is_floating_point():
            # Operands of another type are converted whole; a GPU converts each value as it goes.
            kind = outputs[0].dtype
            operands = (each for each in args if isinstance(each, torch.Tensor))
            others = (each for each in operands if each.dtype not in (kind, torch.bool))
            return sum(each.numel() for each in others) * kind.itemsize
        # oneDNN convolves copies that it has laid out in blocks.
        if op is aten.convolution.default:
            return max(args[0].nbytes, outputs[0].nbytes)
        if op is aten.convolution_backward.default:
            gradient, inputs, is_strided = args[0].nbytes, args[1].nbytes, max(args[4]) > 1
            return inputs + max(gradient, inputs * is_strided) if args[-1][0] else gradient
        if op.name() in ("c10d::_allgather_base_", "c10d::_reduce_scatter_base_"):
            return max(args[0].nbytes, args[1].nbytes)  # gloo works on a whole copy.
        if op is aten.native_batch_norm_backward.default:
            return args[0].nbytes
        return 0


@dataclass(frozen=True)
class GpuKernels(Kernels):
    is_gpu = True
    has_flash: bool
    never_masks: bool = False  # flash_attention_2, which takes a window's size and no mask.

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        library = torch.library.Library("aten", "IMPL")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of overriding a kernel.
            library.impl("dropout", _dropout, "AutogradCPU")
            library.impl("scaled_dot_product_attention", self._attention, "AutogradCPU")
            library.impl("cross_entropy_loss", torch.library.fallthrough_kernel, "AutocastCPU")
            for name in _CASTS_INPUTS:
                library.impl(name, _with_fp32_inputs(aten_operation(name)), "AutocastCPU")
            for name in _SETS_TYPE:
                library.impl(name, _with_fp32_result(aten_operation(name)), "AutocastCPU")
        try:
            yield
        finally:
            library._destroy()

    def scratch(self, op: Any, args: Any, outputs: list[torch.Tensor]) -> int:
        if op.overloadpacket not in (
            aten._scaled_dot_product_flash_attention_backward,
            aten._scaled_dot_product_efficient_attention_backward,
        ):
            return 0
        query, key = args[1], args[2]
        # The query's gradient is summed in fp32, and shared keys and values get one for each head.
        shared = 2 * query.shape[1] * key.numel() // key.shape[1] * key.itemsize
        return query.numel() * _FLOAT_BYTES + (shared if key.shape[1] != query.shape[1] else 0)

    def _attention(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        mask: torch.Tensor | None = None,
        dropout: float = 0.0,
        causal: bool = False,
        *,
        scale: float | None = None,
        enable_gqa: bool = False,
    ) -> torch.Tensor:
        """Chooses as PyTorch does: flash, else memory-efficient, else the plain product."""
        if self.never_masks:
            mask = None
        suits_flash = query.dtype in _HALVES and query.shape[-1] == value.shape[-1]
        if self.has_flash and suits_flash and mask is None and key.shape[-1] <= _WIDEST_FLASH_HEAD:
            return aten._scaled_dot_product_flash_attention(query, key, value, dropout, causal)[0]
        if mask is not None and mask.dtype == torch.bool:
            mask = torch.where(mask, query.new_zeros(()), -math.inf)
        if query.shape[1] != key.shape[1] and torch.__version__ < _EFFICIENT_SHARES_KEYS:
            return aten._scaled_dot_product_attention_math(
                query, key, value, mask, dropout, causal, enable_gqa=enable_gqa
            )[0]
        if mask is not None:
            mask = mask.expand(*query.shape[:-1], key.shape[-2])
        return aten._scaled_dot_product_efficient_attention(
            query, key, value, mask, query.requires_grad, dropout, causal
        )[0]


def _dropout(values: torch.Tensor, share: float, training: bool) -> torch.Tensor:
    """A GPU keeps a byte for each value, where a CPU keeps a whole number of the value's type."""
    return aten.native_dropout(values, share, True)[0] if training and share > 0 else values


def aten_operation(name: str) -> Any:
    """The operation of a name such as "exp" or "sum.dim_IntList"."""
    packet, _, overload = name.partition(".")
    return getattr(getattr(aten, packet), overload or "default")


def _is_half(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype in _HALVES


def _with_fp32_inputs(op: Any) -> Callable[..., Any]:
    def kernel(*args: Any, **kwargs: Any) -> Any:
        with _without_autocast():
            return op(*(each.float() if _is_half(each) else each for each in args), **kwargs)

    return kernel


def _with_fp32_result(op: Any) -> Callable[..., Any]:
    position = [argument.name for argument in op._schema.arguments].index("dtype")

    def kernel(*args: Any, **kwargs: Any) -> Any:
        if _is_half(args[0]) and len(args) <= position and kwargs.get("dtype") is None:
            kwargs["dtype"] = torch.float32
        with _without_autocast():
            return op(*args, **kwargs)

    return kernel


def _without_autocast() -> Any:
    key = torch._C.DispatchKey.AutocastCPU
    return torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(key))
