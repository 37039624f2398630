"""The strategy of a traced model: the real one's first rank, which has the largest shards."""

import contextlib
from typing import Any

import torch

from ..machine.precision import Precision
from ..models.blueprint import Notes
from ..models.weights import expert_weights
from ..protocol.errors import WorkerError
from ..protocol.request import Layout, Trial
from ..training.quantise import linear_layers
from ..training.strategy import Strategy, trained_weights
from .ledger import Use
from .quantised import EightBitAdamW, act_quantised, pack, pack_experts
from .tracer import Tracer

_CPU = torch.device("cpu")


class FakeStrategy(Strategy):
    builds_weightless = True

    def __init__(self, tracer: Tracer, layout: Layout, stage: int = 0) -> None:
        super().__init__(_CPU)
        self._tracer = tracer
        self._is_ddp = layout.is_plain_ddp
        self._real = Strategy(_CPU)
        if layout.is_distributed and not self._is_ddp:
            self._real = _sharded(layout, stage, on_gpu=tracer.kernels.is_gpu)
        self.training_step = self._real.training_step
        self._quantised: list[torch.nn.Module] = []
        self._experts: list[tuple[torch.nn.Module, str, torch.dtype]] = []
        self._buckets: torch.Tensor | None = None

    def quantise(self, model: torch.nn.Module, precision: Precision) -> None:
        for name, _, outputs in linear_layers(model):
            self._quantised.append(model.get_submodule(name))
            act_quantised(self._quantised[-1], outputs, precision.computed, self._tracer.note)
        self._experts = [(*each, precision.computed) for each in expert_weights(model)]

    def distribute(self, model: torch.nn.Module, trial: Trial, notes: Notes) -> torch.nn.Module:
        with self._tracer, self._tracer.watching_storages():
            while self._quantised:  # Only now, since peft reads their shapes.
                pack(self._quantised.pop(0))
            while self._experts:
                pack_experts(*self._experts.pop(0), self._tracer.note)
            model = self._real.distribute(model, trial, notes)
            if self._is_ddp and not trial.infers:  # All that DDP adds is a copy of the gradients.
                size = sum(weight.nbytes for weight in trained_weights(model))
                self._buckets = torch.empty(size // 2, dtype=torch.float16)
                self._tracer.ledger.label([self._buckets], Use.GRADIENTS)
        self._tracer.ledger.label([*model.parameters(), *model.buffers()], Use.WEIGHTS)
        return model

    def make_optimizer(
        self, model: torch.nn.Module, trial: Trial, notes: Notes
    ) -> torch.optim.Optimizer:
        if trial.optimizer == "adamw-8bit":
            return EightBitAdamW(
                trained_weights(model), self._tracer.note, in_one_kernel=self._tracer.kernels.is_gpu
            )
        return self._real.make_optimizer(model, trial, notes)

    def make_scaler(self, *, enabled: bool) -> torch.amp.GradScaler:
        return self._real.make_scaler(enabled=enabled)

    def micro_batch(
        self, model: torch.nn.Module, *, last: bool
    ) -> contextlib.AbstractContextManager[None]:
        return self._real.micro_batch(model, last=last)

    def own_part(self, batch: Any) -> Any:
        return self._real.own_part(batch)

    def finish_gradients(self) -> None:
        self._real.finish_gradients()

    def clip_gradients(self, weights: list[torch.Tensor], limit: float) -> None:
        self._real.clip_gradients(weights, limit)


def untraceable(reason: str) -> WorkerError:
    return WorkerError(
        "unsupported",
        f"the model cannot be traced: {reason}",
        "`trainmark model` finds what fits by real trials",
    )


def _sharded(layout: Layout, stage: int, *, on_gpu: bool) -> Strategy:
    if layout.zero_stage:
        raise untraceable("DeepSpeed's engine does not run on fake tensors")
    from torch.testing._internal.distributed.fake_pg import FakeStore

    from ..parallel.sharded import ShardedStrategy
    from ..parallel.strategies import Ranks

    if not torch.distributed.is_initialized():
        count = layout.devices
        torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=count)
    return ShardedStrategy(_CPU, layout, Ranks(predicted_stage=stage, imitates_gpu=on_gpu))
