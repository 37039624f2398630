"""From a trial to something that can step, in a fixed order. Measuring and tracing share it."""

from dataclasses import dataclass

import torch

from ..machine.allocator import choose_allocator
from ..machine.precision import PRECISIONS
from ..models.blocks import find_blocks
from ..models.blueprint import Blueprint, Flops, Notes
from ..models.weights import packed_count, weight_count, weightless
from ..protocol.errors import WorkerError
from ..protocol.request import Trial
from .checkpointing import enable_checkpointing
from .chunked_loss import chunk_loss
from .fp8 import convert_to_fp8
from .gptq import quantise_gptq
from .methods import add_adapters, check_method
from .quantise import note_quantisation
from .recipe_notes import note_gpu_kernels, note_recipe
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
    if precision.fp8:
        convert_to_fp8(model, notes)
    if trial.method == "qlora":
        note_quantisation(model, trial, notes)
        strategy.quantise(model, precision)
    elif trial.method == "gptq-lora":
        quantise_gptq(model, precision.weights, strategy.device, notes)
    if trial.method != "full":
        model = add_adapters(model, blueprint, trial, notes)

    # Counted while the model is whole.
    parameter_count = sum(map(weight_count, model.parameters()))
    parameter_count += sum(map(packed_count, model.modules()))
    trainable_count = 0 if trial.infers else sum(map(weight_count, trained_weights(model)))
    flops = blueprint.flops(model, trial)

    note_recipe(model, trial, notes)
    if strategy.device.type == "cuda":
        note_gpu_kernels(model, blueprint, trial, notes)

    if trial.loss == "chunked":
        chunk_loss(model, notes)
    if trial.compile == "blocks":
        _compile_blocks(model)
    model = strategy.distribute(model, trial, notes)
    if trial.compile is True:
        model.compile()
    step = strategy.make_step(blueprint, trial, model, notes)
    torch.manual_seed(_SEED + 1)
    return Workload(step, parameter_count, trainable_count, flops, notes)


def _compile_blocks(model: torch.nn.Module) -> None:
    """Blocks of one class share their code, so it is compiled once for all of them."""
    blocks = find_blocks(model)
    if not blocks:
        raise WorkerError("unsupported", "the model has no blocks to compile", "use --compile on")
    for block in blocks:
        block.compile()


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
