"""Divides a step into its parts. Knows nothing of PyTorch.

While a script runs, a mark is set wherever it enters or leaves something that we can see. What a
stretch of time was for is often known only later, so the division waits until the step is over:

    other  FETCH  other  CALL  other  BACKWARD  other  OPTIMIZER
           data          forward ---  backward         optimizer

A call of a model is the forward pass if a backward pass reaches its output. The forward pass then
lasts until that backward pass, so it holds the loss too. Where no call can be seen, as inside a
compiled function, it is the gap before the backward pass.
"""

import enum
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


class Part(enum.Enum):
    DATA = "data"
    FORWARD = "forward"
    BACKWARD = "backward"
    COMMUNICATION = "communication"
    OPTIMIZER = "optimizer"
    OTHER = "other"
    EVALUATION = "evaluation"
    SAVING = "saving"
    CALL = "call"  # Of a model. It becomes one of the others.


@dataclass(slots=True)
class Batch:
    """What a loader gave or a model took. None is unknown."""

    samples: int | None = None
    tokens: int | None = None
    length: int | None = None
    real_tokens: Any = None  # See `clock.Later`.
    address: int = 0  # Of a model's input, to know a batch that is passed twice.
    inner: int | None = None  # If a loader's only sample may itself be a batch, the size of that.


@dataclass(slots=True)
class Backward:
    loss: Any = None  # See `clock.Later`.
    scale: Any = 1
    accumulates: bool = True  # `backward` does, and `torch.autograd.grad` does not.


@dataclass(slots=True)
class Call:
    module: int  # Its id.
    evaluates: bool  # It has neither gradients nor training mode, and is no teacher's.
    batch: Batch | None = None
    reached_by: Backward | None = None


@dataclass(slots=True)
class Mark:
    """From here to the next mark the script is in `part`."""

    part: Part
    about: Any  # The Batch of DATA, the Call of CALL, the Backward of BACKWARD; or None.
    host: float
    event: Any = None


@dataclass
class Division:
    parts: list[Part]  # For each mark but the last.
    fetched: list[Batch] = field(default_factory=list)  # For training, not for evaluation.
    forward_is_gap: bool = False

    def totals(self, seconds: Sequence[float]) -> dict[str, float]:
        sums: dict[str, float] = defaultdict(float)
        for part, length in zip(self.parts, seconds, strict=True):
            sums[part.value] += length
        return sums


def divide(marks: Sequence[Mark]) -> Division:
    parts = [mark.part for mark in marks[:-1]]
    start = 0
    for at, part in enumerate([*parts, None]):
        if part is Part.BACKWARD or part is None:
            forward = _start_of_forward(marks, start, at) if part else at
            _name_calls_before_forward(marks, parts, start, forward)
            for inside in range(forward, at):
                if parts[inside] in (Part.OTHER, Part.CALL):
                    parts[inside] = Part.FORWARD
            start = at + 1
    # A fetch that waits for another rank has several marks.
    fetches = zip(marks, parts, strict=False)
    fetched = {id(mark.about): mark.about for mark, part in fetches if part is Part.DATA}
    is_gap = not any(map(_begins_forward, marks))
    return Division(parts, [batch for batch in fetched.values() if batch is not None], is_gap)


def _begins_forward(mark: Mark) -> bool:
    return mark.part is Part.FORWARD or (mark.part is Part.CALL and bool(mark.about.reached_by))


def _start_of_forward(marks: Sequence[Mark], start: int, backward: int) -> int:
    stretch = range(start, backward)
    seen = next((at for at in stretch if _begins_forward(marks[at])), None)
    if seen is not None:
        return seen
    gap = (Part.OTHER, Part.COMMUNICATION)
    return max((at + 1 for at in stretch if marks[at].part not in gap), default=start)


def _name_calls_before_forward(
    marks: Sequence[Mark], parts: list[Part], start: int, forward: int
) -> None:
    """A teacher or a GAN's generator works on the training batch. Other calls are evaluation."""
    fetches = [at for at in range(start, forward) if parts[at] is Part.DATA]
    last_fetch = fetches[-1] if fetches else -1
    evaluating = []
    for at in range(start, forward):
        if parts[at] is Part.CALL:
            parts[at] = Part.FORWARD
            if marks[at].about.evaluates or at < last_fetch:
                evaluating.append(at)
    if not evaluating:
        return
    first, last = evaluating[0], evaluating[-1]
    if last < last_fetch:  # Training has a batch of its own, so the one before is evaluation's.
        first = max((at for at in fetches if at < first), default=first)
    parts[first : last + 1] = [Part.EVALUATION] * (last + 1 - first)
