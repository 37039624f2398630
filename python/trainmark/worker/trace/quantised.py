"""What bitsandbytes allocates. Its tensors cannot be fake, and a prediction should not need it."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.nn.utils import parametrize

from ..machine.operations import Operation, format_of, product

Note = Callable[[Operation], None]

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


def _note_unpacking(note: Note, values: int, dtype: torch.dtype) -> None:
    """One kernel unpacks the scales, and one the values."""
    for count, size in ((values / _VALUES_A_SCALE, 5), (values, 0.5 + dtype.itemsize)):
        note(Operation("strided", "", format_of(dtype), (1,), count * size))


class _Unpacking(torch.nn.Module):
    def __init__(self, shape: torch.Size, dtype: torch.dtype, note: Note) -> None:
        super().__init__()
        self._shape, self._dtype, self._note = shape, dtype, note

    def forward(self, packed: torch.Tensor) -> torch.Tensor:
        _note_unpacking(self._note, self._shape.numel(), self._dtype)
        return packed.new_empty(self._shape, dtype=self._dtype)


def pack_experts(module: torch.nn.Module, name: str, dtype: torch.dtype, note: Note) -> None:
    """Packs the fused weight of a layer's experts. It is unpacked whole whenever it is read."""
    unpacking = _Unpacking(getattr(module, name).shape, dtype, note)
    pack(module, name)
    parametrize.register_parametrization(module, name, unpacking, unsafe=True)


class _FourBitProduct(torch.autograd.Function):
    """Unpacks the weight for each product, in both directions, and saves nothing."""

    @staticmethod
    def forward(context: Any, inputs: torch.Tensor, outputs: int, multiply: Any) -> torch.Tensor:
        context.inputs, context.multiply = inputs.shape[-1], multiply
        return multiply(inputs, outputs)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return context.multiply(gradient, context.inputs), None, None


def act_quantised(layer: torch.nn.Module, outputs: int, computed: torch.dtype, note: Note) -> None:
    """Makes a linear layer allocate and note what a four-bit one would."""

    def multiply(values: torch.Tensor, width: int) -> torch.Tensor:
        unpacked = values.new_empty(values.shape[-1], width)
        _note_unpacking(note, unpacked.numel(), computed)
        note(product(computed, values.shape[:-1].numel(), width, values.shape[-1]))
        return unpacked.new_empty(*values.shape[:-1], width)

    def forward(values: torch.Tensor) -> torch.Tensor:
        return _FourBitProduct.apply(values.to(kind), outputs, multiply).to(values.dtype)

    kind = layer.weight.dtype
    layer.forward = forward


class EightBitAdamW(torch.optim.Optimizer):
    """Two moments of a byte a value, each with a float a block; small weights keep floats."""

    def __init__(self, weights: list[torch.Tensor], note: Note, *, in_one_kernel: bool) -> None:
        super().__init__(weights, {})
        self._note = note
        self._in_one_kernel = in_one_kernel

    def step(self) -> None:
        for weight in self.param_groups[0]["params"]:
            if weight.grad is None:
                continue
            count = weight.numel()
            size = 4 * count
            if count >= _LEAST_QUANTISED_STATE:
                size = count + 4 * math.ceil(count / _BLOCK)
            moved = 3 * weight.nbytes + 4 * size
            self._note(Operation("strided", "", format_of(weight.dtype), (1,), moved))
            if weight not in self.state:
                self.state[weight]["moments"] = weight.new_empty(2 * size, dtype=torch.uint8)
            if not self._in_one_kernel:
                # Both moments, the gradient and two steps of the divisor in fp32; and the weight.
                copies = 5 + (weight.dtype != torch.float32)
                weight.new_empty(copies * count, dtype=torch.float32)
