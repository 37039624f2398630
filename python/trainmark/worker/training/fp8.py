"""Products in eight bits, by torchao. Weights, gradients and all other operations stay in bf16."""

import torch

from ..models.blocks import find_blocks
from ..models.blueprint import Notes
from ..protocol.errors import WorkerError, require

_TILE = 16  # The kernels take only multiples of it.


def convert_to_fp8(model: torch.nn.Module, notes: Notes) -> None:
    """Takes the linear layers within blocks. Heads stay in bf16, as is usual."""
    require("torchao", "--precision fp8")
    from torchao.float8 import Float8LinearConfig, convert_to_float8_training

    inner = {layer for block in find_blocks(model) or [model] for layer in block.modules()}
    linear = [layer for layer in inner if type(layer) is torch.nn.Linear]
    suited = {each for each in linear if each.in_features % _TILE == each.out_features % _TILE == 0}
    if not suited:
        message = f"fp8 needs linear layers whose sizes are multiples of {_TILE}, and there is none"
        raise WorkerError("unsupported", message, "use --precision bf16")
    convert_to_float8_training(
        model,
        module_filter_fn=lambda layer, _: layer in suited,
        config=Float8LinearConfig(pad_inner_dim=True),  # The number of tokens may be any.
    )
    notes.settings["fp8_layers"] = f"{len(suited)} of {len(linear)}, scaled by tensor"
    converted = sum(layer.weight.numel() for layer in suited)
    weights = {each for layer in inner for each in layer.parameters(recurse=False)}
    if (matrices := sum(each.numel() for each in weights if each.dim() >= 2)) > converted:
        notes.warn(
            "kernel-differs",
            f"only {converted / matrices:.0%} of the layers' weights are multiplied in fp8: "
            f"torchao takes linear layers whose sizes are multiples of {_TILE}",
        )
