"""What bitsandbytes allocates. Its tensors cannot be fake, and a prediction should not need it."""

import math
from typing import Any

import torch
from torch.nn.utils import parametrize

_VALUES_A_SCALE = 64
_BLOCK = 256
_CODE_BOOK_BYTES = (16 + 256 + 1) * 4
_LEAST_QUANTISED_STATE = 4096


def pack(layer: torch.nn.Module, name: str = "weight") -> None:
    """NF4: half a byte a value, a byte for each scale, and a float for each block of scales."""
    weight = getattr(layer, name)
    count, kind = weight.numel(), weight.dtype
    packed = torch.empty(math.ceil(count / 2 / kind.itemsize), 1, dtype=kind, device="meta")
    setattr(layer, name, torch.nn.Parameter(packed, requires_grad=False))
    scales = math.ceil(count / _VALUES_A_SCALE)
    size = scales + 4 * math.ceil(scales / _BLOCK) + _CODE_BOOK_BYTES
    layer.register_buffer(f"{name}_scales", torch.empty(size // 2, dtype=torch.float16))


class _Unpacking(torch.nn.Module):
    def __init__(self, shape: torch.Size, dtype: torch.dtype) -> None:
        super().__init__()
        self._shape, self._dtype = shape, dtype

    def forward(self, packed: torch.Tensor) -> torch.Tensor:
        return packed.new_empty(self._shape, dtype=self._dtype)


def pack_experts(module: torch.nn.Module, name: str, dtype: torch.dtype) -> None:
    """They are unpacked whole whenever they are read."""
    unpacking = _Unpacking(getattr(module, name).shape, dtype)
    pack(module, name)
    parametrize.register_parametrization(module, name, unpacking, unsafe=True)


class _FourBitProduct(torch.autograd.Function):
    """Unpacks the weight for each product, in both directions, and saves nothing."""

    @staticmethod
    def forward(context: Any, inputs: torch.Tensor, outputs: int) -> torch.Tensor:
        context.inputs = inputs.shape[-1]
        return _unpacked_product(inputs, outputs)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return _unpacked_product(gradient, context.inputs), None


def _unpacked_product(values: torch.Tensor, width: int) -> torch.Tensor:
    unpacked = values.new_empty(values.shape[-1], width)
    return unpacked.new_empty(*values.shape[:-1], width)


def act_quantised(layer: torch.nn.Module, outputs: int) -> None:
    kind = layer.weight.dtype
    layer.forward = lambda values: _FourBitProduct.apply(values.to(kind), outputs).to(values.dtype)


class EightBitAdamW(torch.optim.Optimizer):
    """Two moments of a byte a value, each with a float a block; small weights keep floats."""

    def __init__(self, weights: list[torch.Tensor], *, in_one_kernel: bool) -> None:
        super().__init__(weights, {})
        self._in_one_kernel = in_one_kernel

    def step(self) -> None:
        for weight in self.param_groups[0]["params"]:
            if weight.grad is None:
                continue
            count = weight.numel()
            size = 4 * count
            if count >= _LEAST_QUANTISED_STATE:
                size = count + 4 * math.ceil(count / _BLOCK)
            if weight not in self.state:
                self.state[weight]["moments"] = weight.new_empty(2 * size, dtype=torch.uint8)
            if not self._in_one_kernel:
                # Both moments, the gradient and two steps of the divisor in fp32; and the weight.
                copies = 5 + (weight.dtype != torch.float32)
                weight.new_empty(copies * count, dtype=torch.float32)
