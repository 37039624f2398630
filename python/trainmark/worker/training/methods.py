"""Which weights train: all of them, or LoRA adapters beside frozen ones."""

import contextlib
import importlib
import sys
import warnings
from collections.abc import Iterator
from types import ModuleType

import torch

from ..models.blueprint import Blueprint, Notes
from ..protocol.errors import WorkerError, one_line, require
from ..protocol.request import Trial

METHODS = ("full", "lora", "qlora", "gptq-lora")
_QUANTISERS = {
    "bitsandbytes": ("is_bnb_available", "is_bnb_4bit_available"),
    "gptqmodel": ("is_gptqmodel_available",),
}


def check_method(method: str) -> None:
    if method not in METHODS:
        raise WorkerError(
            "unsupported", f"the method {method} cannot run here", "use " + ", ".join(METHODS)
        )


def import_peft() -> ModuleType:
    require("peft", "LoRA")
    with _without_quantisers():
        return importlib.import_module("peft")


def add_adapters(
    model: torch.nn.Module, blueprint: Blueprint, trial: Trial, notes: Notes
) -> torch.nn.Module:
    """Freezes the model and adds LoRA with peft's defaults, so adapters are kept in fp32."""
    peft = import_peft()
    targets = trial.lora_targets or _default_targets(peft, model, notes)
    config = peft.LoraConfig(
        r=trial.lora_rank,
        lora_dropout=trial.lora_dropout,
        target_modules="all-linear" if targets == ["all-linear"] else targets,
        **blueprint.lora_options(),
    )
    try:
        with _without_quantisers(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", message="fan_in_fan_out")  # peft corrects it itself.
            adapted = peft.get_peft_model(model, config)
    except ValueError as error:
        raise WorkerError(
            "input" if trial.lora_targets else "unsupported",
            f"cannot add LoRA to {','.join(targets)}: {one_line(error)}",
            _targets_hint(model),
        ) from error
    names = [name for name, module in adapted.named_modules() if hasattr(module, "lora_A")]
    unused = [
        target
        for target in trial.lora_targets or ()
        if target != "all-linear" and not any(name.endswith("." + target) for name in names)
    ]
    if unused:  # peft is content if any one target matches.
        message = f"the model has no layer named {', '.join(unused)}"
        raise WorkerError("input", message, _targets_hint(model))
    notes.settings["lora_targets"] = ",".join(sorted({name.split(".")[-1] for name in names}))
    notes.settings["lora_alpha"] = str(config.lora_alpha)
    return adapted


def _linear_names(model: torch.nn.Module) -> list[str]:
    names = {
        name.removesuffix(".base_layer").split(".")[-1]
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.Linear) or type(module).__name__ == "Conv1D"
    }
    return sorted(names - {"default"})


def _targets_hint(model: torch.nn.Module) -> str:
    return "give --lora-targets all-linear, or some of " + ",".join(_linear_names(model))


def _default_targets(peft: ModuleType, model: torch.nn.Module, notes: Notes) -> list[str]:
    model_type = getattr(getattr(model, "config", None), "model_type", None)
    known = peft.utils.TRANSFORMERS_MODELS_TO_LORA_TARGET_MODULES_MAPPING.get(model_type, ())
    present = {name.split(".")[-1] for name, _ in model.named_modules()}
    for targets in (known, ("q_proj", "v_proj"), ("query", "value")):
        if present & set(targets):
            return list(targets)
    notes.warn(
        "lora-targets-guessed",
        "peft has no LoRA targets for this model, so all linear layers get one",
    )
    return ["all-linear"]


@contextlib.contextmanager
def _without_quantisers() -> Iterator[None]:
    """peft imports these wherever they are installed, which takes seconds and starts CUDA.

    A model with quantised layers has imported its own already; any other is hidden.
    """
    hidden = [package for package in _QUANTISERS if package not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for package in hidden:
            del sys.modules[package]
            for check in _QUANTISERS[package]:
                with contextlib.suppress(AttributeError, KeyError):
                    getattr(sys.modules["peft.import_utils"], check).cache_clear()
