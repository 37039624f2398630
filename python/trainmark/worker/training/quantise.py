"""QLoRA's frozen weights: NF4 with double quantisation, by bitsandbytes."""

import torch
from transformers.pytorch_utils import Conv1D

from ..machine.precision import Precision
from ..models.blueprint import Notes
from ..models.weights import expert_weights, materialise, random_like
from ..protocol.errors import WorkerError, require
from ..protocol.request import Trial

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


def note_quantisation(model: torch.nn.Module, trial: Trial, notes: Notes) -> None:
    """Says how the model will be quantised. Call it before that is done."""
    notes.settings["quantisation"] = "nf4, double"
    count = sum(getattr(module, name).numel() for module, name in expert_weights(model))
    if not count:
        return
    notes.warn(
        "quantisation-differs",
        "the experts are in 4 bits, by bitsandbytes' replace_parameter_4bit; transformers 5 alone "
        f"leaves their {count / 1e9:.3g} billion weights in 16 bits",
    )
    if trial.checkpointing is not True and not trial.infers:
        notes.warn(
            "quantisation-differs",
            "unpacked experts are kept for the backward pass, except with --checkpointing on",
        )


def quantise(model: torch.nn.Module, precision: Precision, device: torch.device) -> None:
    """Takes a model that is weightless or on the host. The device holds one unpacked layer."""
    require("bitsandbytes", "--method qlora")
    from bitsandbytes.nn import Linear4bit, Params4bit

    for name, inputs, outputs in linear_layers(model):
        plain = model.get_submodule(name)
        layer = Linear4bit(
            inputs, outputs, False, precision.weights, quant_type="nf4", device="meta"
        )
        values = plain.weight.data.T if isinstance(plain, Conv1D) else plain.weight.data
        if values.is_meta:
            values = random_like("weight", values, device)
        layer.weight = Params4bit(values.contiguous(), quant_type="nf4", module=layer).to(device)
        layer.bias = plain.bias
        model.set_submodule(name, layer)
    for module, name in expert_weights(model):
        _quantise_experts(module, name, precision.computed, device)
    materialise(model, device)
    model.is_loaded_in_4bit = True  # What peft looks at.


def _quantise_experts(
    module: torch.nn.Module, name: str, dtype: torch.dtype, device: torch.device
) -> None:
    from bitsandbytes.nn.parametrize import replace_parameter_4bit

    values = getattr(module, name).data.to(dtype)
    values = random_like(name, values, device) if values.is_meta else values.to(device)
    setattr(module, name, torch.nn.Parameter(values, requires_grad=False))
    replace_parameter_4bit(module, name, compress_statistics=True)
    packed = module.parametrizations[name]
    packed.original.quant_state = packed[0].quant_state  # By which its weights are counted.
