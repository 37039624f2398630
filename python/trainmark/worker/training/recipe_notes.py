"""Warns where a trial is not what a usual script does, or changes what a model would learn."""

import torch

from ..machine.precision import PRECISIONS
from ..models.blueprint import Blueprint, Notes
from ..models.weights import has_fused_experts
from ..protocol.request import Trial
from .strategy import trained_weights

_LEARNS = "which can change what is learned"


def note_recipe(model: torch.nn.Module, trial: Trial, notes: Notes) -> None:
    if trial.infers:
        return
    precision = PRECISIONS[trial.precision]
    half = "fp16" if precision.weights == torch.float16 else "bf16"
    found = []
    trains_halves = any(weight.itemsize == 2 for weight in trained_weights(model))
    if trains_halves and not trial.layout.zero_stage:
        found.append(
            f"{trial.precision} keeps no fp32 master weights, {_LEARNS}; "
            f"--precision {half}-mixed keeps them"
        )
        if precision.scales_loss:
            found.append("the loss is not scaled: PyTorch's scaler refuses gradients in fp16")
    if trial.optimizer == "adamw-8bit":
        found.append(f"AdamW's states are kept in 8 bits, {_LEARNS}")
    if trial.is_quantised:
        found.append(f"frozen weights are kept in 4 bits, {_LEARNS}")
    if trial.is_quantised and precision.weights != torch.float32:
        found.append(
            "peft's usual prepare_model_for_kbit_training makes unquantised weights fp32, "
            f"and needs more memory than this; for that use --precision {half}-mixed"
        )
    if precision.fp8:
        found.append(f"products are computed in 8 bits, {_LEARNS}")
    if precision.fp8 and not trial.compile:
        found.append("fp8 is usually slower than bf16 unless it is compiled; add --compile blocks")
    for text in found:
        notes.warn("recipe-differs", text)


def note_gpu_kernels(
    model: torch.nn.Module, blueprint: Blueprint, trial: Trial, notes: Notes
) -> None:
    """Warns where an axis changes more, or less, than its name says."""
    uses_sdpa = notes.settings.get("attention") == "sdpa"
    if trial.compile is True and uses_sdpa and blueprint.describe().task == "causal-lm":
        notes.warn(
            "kernel-differs",
            "when compiled, transformers may give attention a dense mask, and so a slower kernel",
        )
    precision = PRECISIONS[trial.precision]
    is_mixed = precision.autocast and precision.weights == torch.float32
    if is_mixed and not trial.layout.shard and has_fused_experts(model):
        notes.warn(
            "kernel-differs",
            f"fused experts may compute in fp32 under {trial.precision}; MFU takes the 16-bit peak",
        )
