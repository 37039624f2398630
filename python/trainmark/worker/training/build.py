"""From a trial to something that can step, in a fixed order. Measuring and tracing share it."""

from dataclasses import dataclass

import torch

from ..machine.allocator import choose_allocator
from ..machine.precision import PRECISIONS
from ..models.blueprint import Blueprint, Flops, Notes
from ..models.weights import has_fused_experts, packed_count, weight_count, weightless
from ..protocol.errors import WorkerError
from ..protocol.request import Trial
from .checkpointing import enable_checkpointing
from .gptq import quantise_gptq
from .methods import add_adapters, check_method
from .quantise import note_quantisation
from .step import Step
from .strategy import Strategy, trained_weights

_SEED = 0
# A model up to this size is built whole on every rank, and so starts as it does on one device.
_SMALL_MODEL_BYTES = 128 << 20


@dataclass(frozen=True)
class Workload:
    step: Step
    parameter_count: int
    trainable_parameter_count: int
    flops: Flops | None
    notes: Notes


def build_workload(blueprint: Blueprint, trial: Trial, strategy: Strategy) -> Workload:
    check_method(trial.method)
    precision = PRECISIONS[trial.precision]
    notes = Notes()
    if strategy.device.type == "cuda":
        choose_allocator(trial.allocator)

    torch.manual_seed(_SEED)  # All ranks start from the same weights, and draw the same inputs.
    model = _create(blueprint, trial, strategy, notes)
    if trial.checkpointing:
        enable_checkpointing(model, trial.checkpointing, blueprint.describe().id)
    if trial.method == "qlora":
        strategy.quantise(model, precision)
        note_quantisation(model, notes)
    elif trial.method == "gptq-lora":
        quantise_gptq(model, precision.weights, strategy.device, notes)
    if trial.method != "full":
        model = add_adapters(model, blueprint, trial, notes)

    # Counted while the model is whole.
    parameter_count = sum(map(weight_count, model.parameters()))
    parameter_count += sum(map(packed_count, model.modules()))
    trainable_count = 0 if trial.infers else sum(map(weight_count, trained_weights(model)))
    flops = blueprint.flops(model, trial)

    if strategy.device.type == "cuda":
        _note_gpu_kernels(model, blueprint, trial, notes)

    model = strategy.distribute(model, trial, notes)
    if trial.compile:
        model.compile()
    step = strategy.make_step(blueprint, trial, model, notes)
    torch.manual_seed(_SEED + 1)
    return Workload(step, parameter_count, trainable_count, flops, notes)


def _note_gpu_kernels(
    model: torch.nn.Module, blueprint: Blueprint, trial: Trial, notes: Notes
) -> None:
    """Where an axis changes more, or less, than its name says."""
    uses_sdpa = notes.settings.get("attention") == "sdpa"
    if trial.compile and uses_sdpa and blueprint.describe().task == "causal-lm":
        notes.warn(
            "kernel-differs",
            "when compiled, transformers may give attention a dense mask, and so a slower kernel",
        )
    if PRECISIONS[trial.precision].autocast and not trial.layout.shard and has_fused_experts(model):
        notes.warn(
            "kernel-differs",
            f"fused experts may compute in fp32 under {trial.precision}; MFU takes the 16-bit peak",
        )


def _create(
    blueprint: Blueprint, trial: Trial, strategy: Strategy, notes: Notes
) -> torch.nn.Module:
    """The plain model: on the device, on the host, or weightless."""
    dtype = PRECISIONS[trial.precision].weights
    if trial.method == "gptq-lora" and strategy.builds_weightless:
        message = "the memory of GPTQ's kernels is not known"
        raise WorkerError(
            "unsupported", message, "`trainmark model` finds what fits by real trials"
        )
    if not strategy.builds_weightless:
        model = blueprint.create_with_own_weights(trial, dtype, notes)
        if model is not None:
            return model
    is_weightless = strategy.builds_weightless or trial.is_quantised
    if strategy.shards_weights and not is_weightless:
        with strategy.device, weightless():
            weights = blueprint.create(trial, dtype, Notes()).parameters()
        is_weightless = sum(weight.nbytes for weight in weights) > _SMALL_MODEL_BYTES
        torch.manual_seed(_SEED)
    with strategy.device:
        if not is_weightless:
            return blueprint.create(trial, dtype, notes)
        with weightless():
            return blueprint.create(trial, dtype, notes)
