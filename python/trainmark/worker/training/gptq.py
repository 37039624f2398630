"""Frozen weights in GPTQ's four-bit format, multiplied by GPTQModel's kernel for training."""

import torch

from ..models.blueprint import Notes
from ..models.weights import USUAL_DEVIATION, materialise
from ..protocol.errors import WorkerError, explain, one_line, require
from .quantise import linear_layers

_BITS = 4
_GROUP = 128
_MIDDLE_ZEROS = 0x88888888 - (1 << 32)  # Eight zero points, each in the middle of its 16 levels.
_LEVELS_DEVIATION = 4.6


def quantise_gptq(
    model: torch.nn.Module, dtype: torch.dtype, device: torch.device, notes: Notes
) -> None:
    """Fills a model that was built `weightless`. The codes are random: speed ignores them."""
    for package in ("gptqmodel", "optimum"):  # peft wants the second.
        require(package, "--method gptq-lora")
    layers = linear_layers(model)
    try:
        for name, inputs, outputs in layers:
            has_bias = model.get_submodule(name).bias is not None
            layer = _random_layer(inputs, outputs, has_bias, dtype, device)
            model.set_submodule(name, layer)
    except Exception as error:
        if explain(error).kind == "out-of-memory":
            raise
        message = f"GPTQModel cannot run here: {one_line(error)}"
        raise WorkerError("unsupported", message, "use --method qlora") from error
    materialise(model, device)
    notes.settings["quantisation"] = f"gptq, {_BITS} bits, groups of {_GROUP}"
    notes.settings["kernel"] = type(layer).__name__


def _random_layer(
    inputs: int, outputs: int, has_bias: bool, dtype: torch.dtype, device: torch.device
) -> torch.nn.Module:
    from gptqmodel import BACKEND
    from gptqmodel.utils.importer import select_quant_linear

    kind = {"bits": _BITS, "group_size": _GROUP, "desc_act": False, "sym": True}
    # The two that can train. Left to choose, it compiles its inference kernels for minutes.
    backend = BACKEND.GPTQ_TRITON if device.type == "cuda" else BACKEND.GPTQ_TORCH
    kernel = select_quant_linear(**kind, device=device, backend=backend, pack_dtype=torch.int32)
    layer = kernel(
        **kind, in_features=inputs, out_features=outputs, bias=has_bias, register_buffers=True
    ).to(device, dtype)
    layer.qweight.random_(-(1 << 31), 1 << 31)
    layer.qzeros.fill_(_MIDDLE_ZEROS)
    layer.scales.fill_(USUAL_DEVIATION / _LEVELS_DEVIATION)
    layer.post_init()
    return layer
