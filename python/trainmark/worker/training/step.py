"""One training step: forward, backward and update, and nothing else."""

import abc
import contextlib
from typing import Any, Protocol, TypeVar

import torch

from ..machine.operations import Recorder
from ..machine.precision import PRECISIONS
from ..models.blueprint import Blueprint
from ..protocol.request import Trial

Value = TypeVar("Value")


class Placement(Protocol):
    """Where a step runs: the part of a `Strategy` that a step uses."""

    device: torch.device
    replicas: int
    replica: int

    def make_scaler(self, *, enabled: bool) -> torch.amp.GradScaler: ...

    def micro_batch(
        self, model: torch.nn.Module, *, last: bool
    ) -> contextlib.AbstractContextManager[None]: ...

    def own_part(self, batch: Any) -> Any: ...

    def finish_gradients(self) -> None: ...

    def clip_gradients(self, weights: list[torch.Tensor], limit: float) -> None: ...

    def gather(self, value: Value) -> list[Value]: ...


class Step(abc.ABC):
    """One step of training or inference, which is the unit that is timed."""

    def __init__(
        self, blueprint: Blueprint, trial: Trial, placement: Placement, model: torch.nn.Module
    ) -> None:
        self.blueprint = blueprint
        self.trial = trial
        self.placement = placement
        self.model = model
        self.precision = PRECISIONS[trial.precision]

    @property
    def input_dtype(self) -> torch.dtype:
        return self.precision.weights

    def make_inputs(self) -> list[Any]:
        """Fresh micro-batches for one step.

        Every rank draws the whole global batch and keeps its replica's share, so that all layouts
        of a global batch train on the same samples.
        """
        count = 1 if self.trial.infers else self.trial.accumulate
        inputs = []
        for number in range(count * self.placement.replicas):
            batch = self.blueprint.make_batch(self.trial, self.input_dtype, self.placement.device)
            if number // count == self.placement.replica:
                inputs.append(self.placement.own_part(batch))
        return inputs

    def record(self, inputs: list[Any]) -> list[dict[str, Any]] | None:
        """The operations of one more step; None if that does not fit.

        Under the recorder autograd adds no gradient in place, so this comes after all peaks.
        """
        try:
            with Recorder(self.placement.device) as recorder:
                self.run(inputs)
        except torch.OutOfMemoryError:
            return None
        return recorder.phases()

    def autocast(self) -> contextlib.AbstractContextManager[None]:
        if self.precision.autocast is None:
            return contextlib.nullcontext()
        return torch.autocast(self.placement.device.type, self.precision.autocast)

    @abc.abstractmethod
    def run(self, inputs: list[Any]) -> list[torch.Tensor]:
        """Returns each micro-batch's loss, unread, since reading would wait for the device."""

    @abc.abstractmethod
    def facts(self, start: float) -> dict[str, Any]:
        """Further fields of the `step` event. `start` is the run's first `perf_counter()`."""


class TrainingStep(Step):
    def __init__(
        self,
        blueprint: Blueprint,
        trial: Trial,
        placement: Placement,
        model: torch.nn.Module,
        optimizer: torch.optim.Optimizer,
    ) -> None:
        super().__init__(blueprint, trial, placement, model)
        self.optimizer = optimizer
        # PyTorch's scaler refuses gradients in fp16.
        can_scale = all(w.dtype != torch.float16 for w in model.parameters() if w.requires_grad)
        self.scaler = placement.make_scaler(enabled=self.precision.scales_loss and can_scale)
        self._scale = self.scaler.get_scale()

    def run(self, inputs: list[Any]) -> list[torch.Tensor]:
        losses = []
        for number, batch in enumerate(inputs, start=1):
            with self.placement.micro_batch(self.model, last=number == len(inputs)):
                loss = self.forward(batch)
                self.backward(loss if len(inputs) == 1 else loss / len(inputs))
            losses.append(loss.detach())
        self.update()
        return losses

    def forward(self, batch: Any) -> torch.Tensor:
        with self.autocast():
            return self.blueprint.loss(self.model, batch)

    def backward(self, loss: torch.Tensor) -> None:
        self.scaler.scale(loss).backward()

    def update(self) -> None:
        self.placement.finish_gradients()
        if self.trial.clip:
            self.scaler.unscale_(self.optimizer)
            weights = (each for group in self.optimizer.param_groups for each in group["params"])
            reached = [each for each in weights if each.grad is not None]
            self.placement.clip_gradients(reached, self.trial.clip)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()

    def facts(self, start: float) -> dict[str, Any]:
        # The scale falls when, and only when, an update was skipped.
        before, self._scale = self._scale, self.scaler.get_scale()
        return {"updated": self._scale >= before}
