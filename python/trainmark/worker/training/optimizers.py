"""The optimizers, set up as the transformers Trainer sets them up."""

import functools

import torch

from ..models.blueprint import Notes
from ..protocol.errors import WorkerError, require
from .muon import Groups, make_muon

_LEARNING_RATE = 5e-5
_EPSILON = 1e-8
# In fp16 the usual epsilon is 0, and so is the square of most gradients: AdamW would divide by 0.
_FP16_EPSILON = 1e-4


def make_optimizer(
    name: str, model: torch.nn.Module, groups: Groups, notes: Notes
) -> torch.optim.Optimizer:
    """One kernel updates each group, so weights of different kinds go into different groups."""
    weights = [{"params": group} for group in groups]
    notes.settings["learning_rate"] = str(_LEARNING_RATE)
    if name == "sgd":
        return torch.optim.SGD(weights, lr=_LEARNING_RATE)
    if name == "muon":
        adamw = functools.partial(make_optimizer, "adamw", model, notes=notes)
        return make_muon(model, groups, adamw, _LEARNING_RATE, notes)
    if name == "adafactor":
        from transformers.optimization import Adafactor

        return Adafactor(weights, lr=_LEARNING_RATE, scale_parameter=False, relative_step=False)

    in_fp16 = any(weight.dtype == torch.float16 for group in groups for weight in group)
    epsilon = _FP16_EPSILON if in_fp16 else _EPSILON
    notes.settings["epsilon"] = str(epsilon)
    options = {"lr": _LEARNING_RATE, "eps": epsilon, "weight_decay": 0.0}
    if name == "adamw":
        notes.settings["fused"] = "on"
        return torch.optim.AdamW(weights, fused=True, **options)
    if name == "adamw-foreach":
        return torch.optim.AdamW(weights, foreach=True, **options)
    if name == "adamw-8bit":
        require("bitsandbytes", "--optimizer adamw-8bit")
        from bitsandbytes.optim import AdamW8bit

        return AdamW8bit(weights, **options)
    raise WorkerError("input", f'unknown optimizer "{name}"')
