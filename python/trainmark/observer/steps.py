"""Groups updates into steps, and reports each step once its times can be read."""

import math
from collections import Counter, deque
from dataclasses import dataclass, field
from typing import Any

from .batches import total
from .clock import HostClock
from .journal import Journal
from .memory import Reading
from .models import Model
from .timeline import Backward, Batch, Call, Mark, Part, divide


@dataclass
class Step:
    """From the end of one round of updates to the end of the next.

    In a round each optimizer updates once, so a GAN's two updates are one step. That a round is
    over shows only when an optimizer begins the next.
    """

    number: int
    marks: list[Mark]
    first_update: int  # How many marks lie before the end of its first update.
    optimizers: set[int] = field(default_factory=set)
    overflows: list[Any] = field(default_factory=list)  # See `clock.Later`.
    compiling: float = 0
    memory: Reading = field(default_factory=Reading)


class Reporter:
    def __init__(self, journal: Journal, models: dict[int, Model]) -> None:
        self.clock = HostClock()
        self._journal = journal
        self._models = models
        self._waiting: deque[Step] = deque()

    def add(self, step: Step) -> None:
        self._waiting.append(step)
        while self._waiting and self.clock.has_passed(self._waiting[0].marks[-1]):
            self._report(self._waiting.popleft())

    def finish(self) -> None:
        while self._waiting:
            self.clock.wait_for(self._waiting[0].marks[-1])
            self._report(self._waiting.popleft())

    def _report(self, step: Step) -> None:
        division = divide(step.marks)
        seconds = self.clock.durations(step.marks)
        first_round = step.marks[: step.first_update]
        passes = _backward_passes(first_round)
        calls = _training_calls(first_round, passes)
        batches = _distinct_batches(calls) or division.fetched
        firsts = _first_batches(calls)
        taken = {batch.samples for batch in firsts}
        fetched = [
            each.inner if each.inner and each.inner in taken else each.samples
            for each in division.fetched
        ]
        loss = total([_unscaled(each) for each in passes])
        self._journal.add(
            "step",
            number=step.number,
            began=step.marks[0].host,
            ended=step.marks[-1].host,
            parts=division.totals(seconds) if seconds else None,
            compiling=step.compiling,
            forward_is_gap=division.forward_is_gap,
            samples=total([batch.samples for batch in firsts]),
            fetches=len(division.fetched),
            fetched=total(fetched),
            tokens=total([batch.tokens for batch in batches]),
            real_tokens=total([batch.real_tokens for batch in batches]),
            flops=self._flops(calls, step.marks),
            loss=loss if loss is not None and math.isfinite(loss) else None,
            is_finite=loss is None or math.isfinite(loss),
            updated=not total(step.overflows),
            **vars(step.memory),
        )

    def _flops(self, calls: list[Call], marks: list[Mark]) -> float | None:
        """The step's FLOPs; None where a second model works too, such as a teacher."""
        if not calls or calls[0].module not in self._models:
            return None
        arithmetic = self._models[calls[0].module].arithmetic
        every = {id(mark.about) for mark in marks if mark.part is Part.CALL}
        if arithmetic is None or len(every) != len(calls):
            return None
        sizes = [(call.batch.tokens, call.batch.length) for call in calls if call.batch]
        return total([arithmetic.of(a, b) if a and b else None for a, b in sizes])


def work_of(step: Step) -> tuple[float | None, float | None]:
    """The samples and the tokens of a step; None where unknown."""
    calls = _training_calls(step.marks, _backward_passes(step.marks))
    batches = _distinct_batches(calls) or divide(step.marks).fetched
    return (
        total([batch.samples for batch in _first_batches(calls)]),
        total([batch.tokens for batch in batches]),
    )


def _first_batches(calls: list[Call]) -> list[Batch]:
    """For each backward pass, the batch of the first call that it reached."""
    return list({id(call.reached_by): call.batch or Batch() for call in reversed(calls)}.values())


def _backward_passes(marks: list[Mark]) -> list[Backward]:
    """The passes that store gradients. Others, as of a gradient penalty, count only if alone."""
    every = {id(mark.about): mark.about for mark in marks if isinstance(mark.about, Backward)}
    return [each for each in every.values() if each.accumulates] or list(every.values())


def _training_calls(marks: list[Mark], passes: list[Backward]) -> list[Call]:
    """The calls that these passes reached, of the module that took the batch."""
    counted = set(map(id, passes))
    every = {id(mark.about): mark.about for mark in marks if mark.part is Part.CALL}
    reached = [call for call in every.values() if id(call.reached_by) in counted]
    lead = _lead_module({call.module: call.batch or Batch() for call in reached})
    return [call for call in reached if call.module == lead]


def _lead_module(inputs: dict[int, Batch]) -> int | None:
    """Where a script calls the parts of its model, one may take positions and another rows.

    The batch is the input with the most tokens, or else that of the size which most parts see.
    """
    if any(batch.tokens for batch in inputs.values()):
        return max(inputs, key=lambda module: inputs[module].tokens or 0)
    votes = Counter(batch.samples for batch in inputs.values() if batch.samples).most_common(2)
    if len(votes) == 2 and votes[0][1] == votes[1][1]:
        return None
    agreed = (
        module for module, batch in inputs.items() if not votes or batch.samples == votes[0][0]
    )
    return next(agreed, None)


def _distinct_batches(calls: list[Call]) -> list[Batch]:
    """A batch that the model takes twice for one loss counts once."""
    found = {}
    for call in calls:
        batch = call.batch or Batch()
        found[id(call.reached_by), batch.address or id(call), batch.tokens] = batch
    return list(found.values())


def _unscaled(backward: Backward) -> float | None:
    if backward.loss is None or backward.scale is None or not float(backward.scale):
        return None
    return float(backward.loss) / float(backward.scale)
