"""A strategy carries out a layout: it places the model, and lets its ranks talk.

This is the strategy of one device. Others override what differs.
"""

import contextlib
from typing import Any

import torch

from ..machine.device import product_seconds
from ..machine.precision import Precision
from ..models.blueprint import Blueprint, Notes
from ..models.weights import materialise
from ..protocol.channel import Channel, Message
from ..protocol.request import Trial
from .inference import InferenceStep
from .optimizers import make_optimizer
from .quantise import quantise
from .step import Step, TrainingStep, Value


class Strategy:
    replicas = 1  # Data-parallel copies, each with a batch of its own.
    replica = 0  # The one that this process belongs to.
    builds_weightless = False  # If so, `distribute` always gets parameters on `meta`.
    shards_weights = False  # If so, it gets a large model's on `meta`, or in the host's memory.
    hidden_bytes = 0  # Held between steps where Python cannot see it, as DDP's buckets are.
    replaces_tensors = False  # Whether a step frees tensors that the one before it made.
    export_seconds: float | None = None  # Set once a model is exported for another runtime.
    training_step: type[TrainingStep] = TrainingStep

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def quantise(self, model: torch.nn.Module, precision: Precision) -> None:
        quantise(model, precision, self.device)

    def materialise(self, module: torch.nn.Module) -> None:
        """Gives the module's weights values on the device, where they have none yet."""
        materialise(module, self.device)

    def distribute(self, model: torch.nn.Module, trial: Trial, notes: Notes) -> torch.nn.Module:
        """Takes the model with its adapters, and returns what a step calls."""
        self.materialise(model)
        return model

    def make_step(
        self, blueprint: Blueprint, trial: Trial, model: torch.nn.Module, notes: Notes
    ) -> Step:
        if trial.infers:
            return InferenceStep(blueprint, trial, self, model.eval())
        optimizer = self.make_optimizer(model, trial, notes)
        return self.training_step(blueprint, trial, self, model, optimizer)

    def make_optimizer(
        self, model: torch.nn.Module, trial: Trial, notes: Notes
    ) -> torch.optim.Optimizer:
        return make_optimizer(trial.optimizer, model, [trained_weights(model)], notes)

    def make_scaler(self, *, enabled: bool) -> torch.amp.GradScaler:
        return torch.amp.GradScaler(self.device.type, enabled=enabled)

    def micro_batch(
        self, model: torch.nn.Module, *, last: bool
    ) -> contextlib.AbstractContextManager[None]:
        """Surrounds one forward and backward pass. Gradients need sharing only after the last."""
        return contextlib.nullcontext()

    def own_part(self, batch: Any) -> Any:
        """What this rank works on, of its replica's micro-batch."""
        return batch

    def finish_gradients(self) -> None:
        """Runs between the last backward pass and the update."""

    def clip_gradients(self, weights: list[torch.Tensor], limit: float) -> None:
        """By the norm of the whole model's gradients, of which these weights have a part."""
        torch.nn.utils.clip_grad_norm_(weights, limit)

    def together(self) -> contextlib.AbstractContextManager[None]:
        """Surrounds a timed step and the gathering of its results, which are watched for hangs."""
        return contextlib.nullcontext()

    def barrier(self) -> None:
        """Waits for the other ranks."""

    def solo_seconds(self) -> float:
        """How fast this rank is by itself. In a step all wait for the slowest, which hides it."""
        return product_seconds(self.device)

    def gather(self, value: Value) -> list[Value]:
        """Every rank's value, in rank order."""
        return [value]

    def ask(self, channel: Channel | None, event: str, fields: Message) -> Message:
        """Reports to the agent, and gives every rank its answer. Only rank 0 has the channel."""
        assert channel is not None
        channel.send(event, **fields)
        return channel.receive()


def trained_weights(model: torch.nn.Module) -> list[torch.Tensor]:
    return [weight for weight in model.parameters() if weight.requires_grad]
