"""QLoRA's frozen weights: NF4 with double quantisation, by bitsandbytes."""

import torch
from transformers.pytorch_utils import Conv1D

from ..models.blueprint import Notes
from ..models.weights import has_fused_experts, materialise, random_like
from ..protocol.errors import WorkerError, require

# Heads, which transformers leaves in the model's type too.
_KEPT = {"lm_head", "classifier", "score", "qa_outputs"}


def linear_layers(model: torch.nn.Module) -> list[tuple[str, int, int]]:
    """The name, inputs and outputs of each layer that is stored in four bits."""
    head = model.get_output_embeddings() if hasattr(model, "get_output_embeddings") else None
    kept = _KEPT | set(getattr(model, "_keep_in_fp32_modules", None) or ())
    layers = []
    for name, module in model.named_modules():
        if module is head or kept & set(name.split(".")):
            continue
        if isinstance(module, Conv1D):
            layers.append((name, module.weight.shape[0], module.weight.shape[1]))
        elif type(module) is torch.nn.Linear:
            layers.append((name, module.in_features, module.out_features))
    if not layers:
        raise WorkerError(
            "unsupported", "the model has no linear layers to quantise", "use --method full"
        )
    return layers


def note_quantisation(model: torch.nn.Module, notes: Notes) -> None:
    notes.settings["quantisation"] = "nf4, double"
    if has_fused_experts(model):
        notes.warn(
            "quantisation-differs",
            "the experts are not quantised: bitsandbytes cannot store fused experts in four bits",
        )


def quantise(model: torch.nn.Module, dtype: torch.dtype, device: torch.device) -> None:
    """Takes a model that is weightless or on the host. The device holds one layer in `dtype`."""
    require("bitsandbytes", "--method qlora")
    from bitsandbytes.nn import Linear4bit, Params4bit

    for name, inputs, outputs in linear_layers(model):
        plain = model.get_submodule(name)
        layer = Linear4bit(inputs, outputs, False, dtype, quant_type="nf4", device="meta")
        values = plain.weight.data.T if isinstance(plain, Conv1D) else plain.weight.data
        if values.is_meta:
            values = random_like("weight", values, device)
        layer.weight = Params4bit(values.contiguous(), quant_type="nf4", module=layer).to(device)
        layer.bias = plain.bias
        model.set_submodule(name, layer)
    materialise(model, device)
    model.is_loaded_in_4bit = True  # What peft looks at.
