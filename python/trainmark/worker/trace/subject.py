"""A model with fake weights, whose steps are traced."""

import contextlib
import dataclasses
import gc
import math
from collections.abc import Callable
from typing import Any

from ..machine.operations import HOST, tensors_in
from ..models.blueprint import Blueprint
from ..models.config import text_config
from ..models.load import TransformersModel
from ..protocol.channel import Message
from ..protocol.request import Layout, Trial
from ..training.build import build_workload
from ..training.inference import InferenceStep
from ..training.step import TrainingStep
from .depth import Locator, find_stacks, layer_count
from .fake_strategy import FakeStrategy
from .kernels import Kernels
from .ledger import Place, Use
from .moves import watching_moves
from .presumed import costs_of_zero
from .tracer import Tracer

Points = dict[Place, list[list[int]]]

# Later micro-batches repeat the second, the first to find gradients in place.
_MICRO_BATCHES = 2
# The first token decoded still finds a sliding window's cache at the length of the whole prompt.
_LAST_TOKENS = 3
_MOST_IN_LAYER = 1500  # Operations. A transformer's layer has about 50.


class Subject:
    def __init__(
        self, blueprint: Blueprint, trial: Trial, kernels: Kernels, layout: Layout, stage: int = 0
    ) -> None:
        self.layers = layer_count(blueprint)
        self._trial = trial
        self._tracer = Tracer(kernels)
        self.workload = build_workload(blueprint, trial, FakeStrategy(self._tracer, layout, stage))
        self._offloads = kernels.is_gpu and layout.shard > 0 and trial.offload == "all"
        if self._offloads:
            self._tracer.ledger.place(self.workload.step.model.parameters(), on_host=True)
        self._tracer.ledger.take_points()  # Those of the build.
        self._step = self.workload.step
        self._locator = Locator(find_stacks(self._step.model, self.layers))
        self._tracer.locate = self._locator
        if isinstance(blueprint, TransformersModel):
            self._tracer.vocabulary = getattr(text_config(blueprint.config), "vocab_size", None)
            self._tracer.presumes = True
        self._passes = 0
        if layout.pipeline:  # Its schedule calls the stage, and runs the backward passes itself.
            self._step.model.register_forward_pre_hook(self._begin_forward, prepend=True)
            self._step.model.register_forward_hook(lambda *_: self._begin_backward())
            self._before("update", self._begin_update)
        elif isinstance(self._step, TrainingStep):
            self._before("forward", self._begin_forward)
            self._before("backward", self._begin_backward)
            self._before("update", self._begin_update)
        else:
            self._step.model.register_forward_pre_hook(self._begin_forward, prepend=True)

    def refuse_long_loops(self) -> None:
        """From now on `trace` may raise `LongLoop`, after which this subject is of no more use."""
        self._tracer.most_in_layer = _MOST_IN_LAYER

    def trace(self, batch: int, fold: int = 1) -> Message:
        """With `fold`, each sequence is cut into so many, as folding.py explains."""
        self._tracer.ledger.sizes.clear()
        self._tracer.work.clear()
        seq = self._trial.seq and math.ceil(self._trial.seq / fold)
        trial = dataclasses.replace(self._trial, batch=batch * fold, seq=seq)
        generates = isinstance(self._step, InferenceStep) and self._step.generates
        points = self._generate(trial) if generates else self._run(trial)
        segments = [{**dataclasses.asdict(place), "points": each} for place, each in points.items()]
        event = {"batch": batch, "segments": segments, "sizes": sorted(self._tracer.ledger.sizes)}
        event["work"] = self._work()
        return event | {"offloaded": self._tracer.ledger.offloaded if self._offloads else None}

    def _work(self) -> list[Message]:
        """The operations in the order run, so that two traces can be compared row by row."""
        segments = []
        for place, work in self._tracer.work.items():
            if place.phase != "inputs":
                rows = [[*each, 1] for each in work if each is not HOST]
                rows.append([*HOST, len(work) - len(rows)])
                segments.append({**dataclasses.asdict(place), "operations": rows})
        return segments

    def _generate(self, trial: Trial) -> Points:
        """The peak is in reading the prompt or in making the last token, with the fullest cache."""
        skipped = trial.new_tokens - _LAST_TOKENS
        if skipped > 0 and self._step.blueprint.describe().task == "causal-lm":
            first = self._run(dataclasses.replace(trial, new_tokens=1))
            longer = (trial.seq or 0) + skipped
            last = self._run(dataclasses.replace(trial, seq=longer, new_tokens=_LAST_TOKENS))
        else:
            first = last = self._run(trial)
        points = {place: each for place, each in first.items() if place.micro_batch <= 1}
        return points | {p: each for p, each in last.items() if p.micro_batch == self._passes}

    def _run(self, trial: Trial) -> Points:
        self._step.trial = trial
        self._passes = 0
        self._locator.begin("inputs")
        gc.collect()
        gc.disable()  # When it runs is chance, and all traces must free at the same points.
        try:
            moves = watching_moves(self._tracer) if self._offloads else contextlib.nullcontext()
            matching = costs_of_zero() if self._tracer.presumes else contextlib.nullcontext()
            with self._tracer, self._tracer.watching_storages(), moves, matching:
                inputs = self._step.make_inputs()
                self._step.run(inputs[: _MICRO_BATCHES + trial.layout.micro_batches_ahead])
        finally:
            gc.enable()
        if isinstance(self._step, TrainingStep):
            states = [list(state.values()) for state in self._step.optimizer.state.values()]
            self._tracer.ledger.label(tensors_in(states), Use.OPTIMIZER)
        return self._tracer.ledger.take_points()

    def _before(self, method: str, note: Callable[[], None]) -> None:
        original = getattr(self._step, method)

        def watched(*args: Any) -> Any:
            note()
            return original(*args)

        setattr(self._step, method, watched)

    def _begin_forward(self, *_: object) -> None:
        self._passes += 1
        self._locator.begin("forward", self._passes)
        self._tracer.ledger.in_forward = True

    def _begin_backward(self) -> None:
        self._locator.begin("backward", self._passes)
        self._tracer.ledger.end_forward()

    def _begin_update(self) -> None:
        self._locator.begin("update")
        gradients = [weight.grad for weight in self._step.model.parameters()]
        self._tracer.ledger.label(tensors_in(gradients), Use.GRADIENTS)
        self._tracer.ledger.mark(self._locator())
