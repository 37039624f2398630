"""FlashAttention on the emulator. A laptop cannot install it, but PyTorch holds its kernels."""

import dataclasses
from typing import Any

import torch
import transformers
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from ..protocol.request import TrialRequest

# Without "flash" or "sdpa", for which transformers would check the package or the model. It makes
# no mask for a name that it does not know, nor for FlashAttention, which takes a window's size.
_NAME = "fused_without_mask"


def with_own_flash(request: TrialRequest) -> TrialRequest:
    if not request.trial.wants_flash_attention:
        return request
    transformers.AttentionInterface.register(_NAME, _attend)
    return dataclasses.replace(request, trial=dataclasses.replace(request.trial, attention=_NAME))


def _attend(module: torch.nn.Module, *arguments: Any, **options: Any) -> Any:
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        return sdpa_attention_forward(module, *arguments, **options)
