"""Records the operations of one more step, once all else is known. The program prices them."""

from collections.abc import Callable
from typing import Any

import torch

from .facts import Survey
from .journal import Journal
from .operations import Recorder
from .steps import Step, work_of


class Recording(Recorder):
    """It begins and ends between two steps."""

    def __init__(self, survey: Survey, give_up: Callable[[], None]) -> None:
        super().__init__(survey.device)
        self._survey, self._give_up = survey, give_up
        self.__enter__()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        try:
            return super().__torch_dispatch__(op, types, args, kwargs)
        except torch.OutOfMemoryError:  # Under a recorder autograd adds no gradient in place.
            self._give_up()
            raise

    def finish(self, step: Step, journal: Journal) -> None:
        self.__exit__(None, None, None)
        facts = self._survey.facts()
        replicas = facts["ranks"] / (facts["ranks_per_batch"] or 1)
        samples, tokens = (count and count * replicas for count in work_of(step))
        if not step.compiling:
            journal.add(
                "recorded", work=self.phases(), samples=samples, tokens=tokens, ranks=facts["ranks"]
            )
