"""Which activations are computed again in the backward pass, and not kept."""

import functools
from typing import Any

import torch
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

from ..models.blocks import find_blocks
from ..protocol.errors import WorkerError

# What `selective` keeps: the results that are dear to compute again.
_PRODUCTS = (
    "mm",
    "addmm",
    "bmm",
    "baddbmm",
    "convolution",
    "_grouped_mm",
    "_scaled_mm",
    "_scaled_dot_product_flash_attention",
    "_scaled_dot_product_flash_attention_for_cpu",
    "_scaled_dot_product_efficient_attention",
    "_scaled_dot_product_cudnn_attention",
)


def enable_checkpointing(model: torch.nn.Module, kind: bool | str, name: str) -> None:
    """`kind` is True, "selective" or "everyN", which takes the first of each N layers."""
    options: dict[str, Any] = {"use_reentrant": False}
    if kind == "selective":
        # transformers adds the experts' bias in place, and what is kept must not change.
        has_bias = any("experts" in path and "bias" in path for path, _ in model.named_parameters())
        names = [op for op in _PRODUCTS if not (has_bias and op == "_grouped_mm")]
        known = [getattr(torch.ops.aten, op, None) for op in names]
        kept = [op.default for op in known if op is not None]
        options["context_fn"] = functools.partial(create_selective_checkpoint_contexts, kept)
    number = str(kind).removeprefix("every")
    period = int(number) if number.isdigit() else 1
    if hasattr(model, "gradient_checkpointing_enable"):
        _as_transformers_does(model, options, period, name)
        return
    blocks = find_blocks(model)
    if not blocks:
        raise WorkerError(
            "unsupported",
            f"{name} has no blocks to checkpoint",
            "keep its repeated parts in an nn.Sequential or an nn.ModuleList",
        )
    for block in blocks[::period]:
        block.forward = functools.partial(checkpoint, block.forward, **options)


def _as_transformers_does(
    model: torch.nn.Module, options: dict[str, Any], period: int, name: str
) -> None:
    # transformers 5 renamed it part way.
    enable = getattr(model, "activation_checkpointing_enable", None)
    try:
        (enable or model.gradient_checkpointing_enable)(options)
    except ValueError as error:
        message = f"{name} does not support gradient checkpointing"
        raise WorkerError("unsupported", message, "use --checkpointing off") from error
    if period == 1:
        return
    stacks = [
        stack
        for stack in model.modules()
        if isinstance(stack, torch.nn.ModuleList)
        and any(getattr(layer, "gradient_checkpointing", False) for layer in stack)
    ]
    if not stacks:
        message = f"{name} checkpoints all of its layers or none"
        raise WorkerError("unsupported", message, "use --checkpointing on")
    for stack in stacks:
        for index, layer in enumerate(stack):
            layer.gradient_checkpointing = index % period == 0
