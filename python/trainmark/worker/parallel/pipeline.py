"""A training step of one stage, by the schedules of torch.distributed.pipelining."""

from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.distributed.pipelining import PipelineStage, Schedule1F1B, ScheduleGPipe

from ..models.blueprint import Notes
from ..protocol.request import Trial
from ..training.step import TrainingStep

_MOST_IDLE_SHARE = 0.2


def note_schedule(trial: Trial, notes: Notes) -> None:
    stages, count = trial.layout.pipeline, trial.accumulate
    notes.settings["schedule"] = _schedule_for(count, stages).__name__.removeprefix("Schedule")
    if trial.compile:
        notes.settings["compiled"] = "blocks"
    idle = (stages - 1) / (count + stages - 1)
    if idle > _MOST_IDLE_SHARE:
        enough = round((stages - 1) * (1 / _MOST_IDLE_SHARE - 1))
        notes.warn(
            "layout-differs",
            f"with --accumulate {count}, each of {stages} stages waits for {idle:.0%} of a step "
            f"(the pipeline's bubble); --accumulate {enough} makes that {_MOST_IDLE_SHARE:.0%}, "
            "and may need more memory",
        )


def _schedule_for(micro_batches: int, stages: int) -> Any:
    """1F1B keeps fewer micro-batches in memory, but needs one for each stage."""
    return Schedule1F1B if micro_batches >= stages else ScheduleGPipe


class _Traceable(PipelineStage):
    def _output_slot_is_releasable(self, output: Any) -> Any:
        """PyTorch frees what it has sent only if that is a plain tensor, and no fake one."""
        plain = torch.empty(0) if isinstance(output, FakeTensor) else output
        return super()._output_slot_is_releasable(plain)


class PipelineStep(TrainingStep):
    """Its model is a `Stage`. Only the last stage has losses."""

    _shape: tuple[int, ...] = ()
    _schedule: Any = None

    def run(self, inputs: list[Any]) -> list[torch.Tensor]:
        waiting = iter(inputs)
        losses: list[torch.Tensor] = []

        def run_next(*received: torch.Tensor) -> torch.Tensor:
            batch = dict(next(waiting))
            if received:
                del batch["input_ids"]
                batch["inputs_embeds"] = received[0]
            loss = self.forward(batch)
            losses.append(loss.detach())
            return self.scaler.scale(loss.reshape(1) / len(inputs))

        if (shape := (len(inputs), *inputs[0]["input_ids"].shape)) != self._shape:
            self._shape, self._schedule = shape, self._make_schedule(*shape)
        # The schedule cuts these into micro-batches. The stage takes its own from `waiting`.
        numbers = torch.arange(len(inputs))
        self.model.run_next = run_next
        self._schedule.step(*([numbers] if self.model.is_first else []), target=numbers)
        del self.model.run_next
        self.update()
        return losses

    def forward(self, batch: Any) -> torch.Tensor:
        with self.autocast():
            return self.blueprint.loss(self.model.whole, batch)

    def _make_schedule(self, count: int, samples: int, length: int) -> Any:
        own, device = self.model, self.placement.device
        # A scaler starts when it first scales, which only the last stage does.
        self.scaler.scale(torch.zeros((), device=device))
        # With the shapes given, no stage has to run the model to find them out.
        hidden = torch.empty(
            samples, length, own.width, dtype=own.dtype, device="meta", requires_grad=True
        )
        stages = own.group.size()
        stage = _Traceable(
            own,
            own.index,
            stages,
            device,
            input_args=torch.empty(1, dtype=torch.long, device="meta") if own.is_first else hidden,
            output_args=torch.empty(1, device="meta") if own.is_last else hidden,
            group=own.group,
        )
        # In a prediction rank 0 stands for any stage.
        shift = own.group.rank() - own.index
        stage.stage_index_to_group_rank = {n: (n + shift) % stages for n in range(stages)}
        schedule = _schedule_for(count, stages)
        return schedule(stage, count, loss_fn=lambda loss, _: loss.sum(), scale_grads=False)
