"""A pipeline needs the memory of its fullest stage, so every candidate for that is traced."""

import torch

from ..models.blueprint import Blueprint, Notes
from ..protocol.channel import Message
from ..protocol.request import Trial
from .kernels import Kernels
from .subject import Subject


def stages_to_try(blueprint: Blueprint, trial: Trial) -> list[int]:
    from ..parallel.stage import stages_that_may_be_fullest

    with torch.device("meta"):
        model = blueprint.create(trial, torch.bfloat16, Notes())
    return stages_that_may_be_fullest(model, trial.layout.pipeline)


class Stages:
    """Stands in for a `Subject`. Its trace joins the traces of all candidate stages."""

    def __init__(self, blueprint: Blueprint, trial: Trial, kernels: Kernels) -> None:
        self._subjects = {
            stage: Subject(blueprint, trial, kernels, trial.layout, stage)
            for stage in stages_to_try(blueprint, trial)
        }
        self.layers = self._subjects[0].layers
        self.workload = self._subjects[0].workload

    def refuse_long_loops(self) -> None:
        self._subjects[0].refuse_long_loops()

    def trace(self, batch: int, fold: int = 1) -> Message:
        traces = {stage: each.trace(batch, fold) for stage, each in self._subjects.items()}
        offloaded = [each["offloaded"] for each in traces.values() if each["offloaded"]]
        return {
            "batch": batch,
            "segments": [
                segment | {"part": f"stage {stage} {segment['part']}"}
                for stage, each in traces.items()
                for segment in each["segments"]
            ],
            "work": [
                segment | {"stage": stage}
                for stage, each in traces.items()
                for segment in each["work"]
            ],
            "sizes": sorted({size for each in traces.values() for size in each["sizes"]}),
            "offloaded": max(offloaded, default=None),
        }
