"""The types that weights are kept in and that a step computes in."""

from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Precision:
    weights: torch.dtype
    autocast: torch.dtype | None = None
    tf32: bool = False
    fp8: bool = False  # In the products of linear layers.

    @property
    def computed(self) -> torch.dtype:
        return self.autocast or self.weights

    @property
    def scales_loss(self) -> bool:
        return self.autocast == torch.float16


PRECISIONS = {
    "fp32": Precision(torch.float32),
    "tf32": Precision(torch.float32, tf32=True),
    "bf16": Precision(torch.bfloat16),
    "fp16": Precision(torch.float16),
    "bf16-mixed": Precision(torch.float32, autocast=torch.bfloat16),
    "fp16-mixed": Precision(torch.float32, autocast=torch.float16),
    "bf16-autocast": Precision(torch.bfloat16, autocast=torch.bfloat16),
    "fp16-autocast": Precision(torch.float16, autocast=torch.float16),
    "fp8": Precision(torch.bfloat16, fp8=True),
}
