"""Finds the lines at which the host waits for the GPU in every step."""

import os
import re
import warnings
from collections.abc import Callable
from typing import Any

import torch

_WORDS = "called a synchronizing CUDA operation"


class SyncSurvey:
    """PyTorch warns of each wait while this lasts, and the warnings come here."""

    def __init__(self, counts: Callable[[], bool] = lambda: True) -> None:
        self._counts = counts
        self._steps: list[dict[str, None]] = [{}]
        self._show = warnings.showwarning
        self._filter = ("always", re.compile(_WORDS), UserWarning, None, 0)
        with warnings.catch_warnings():  # It says that the mode is a prototype.
            warnings.simplefilter("ignore")
            torch.cuda.set_sync_debug_mode("warn")
        warnings.filters.insert(0, self._filter)  # type: ignore[attr-defined]
        warnings.showwarning = self._note

    def next_step(self) -> None:
        self._steps.append({})

    def finish(self) -> list[str]:
        """Places such as "train.py:42"."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.cuda.set_sync_debug_mode("default")
        if warnings.showwarning == self._note:
            warnings.showwarning = self._show
        if self._filter in warnings.filters:
            warnings.filters.remove(self._filter)  # type: ignore[attr-defined]
        return [place for place in self._steps[0] if all(place in step for step in self._steps)]

    def _note(
        self, message: Any, category: Any, filename: str, lineno: int, *more: Any, **named: Any
    ) -> None:
        if not str(message).startswith(_WORDS):
            self._show(message, category, filename, lineno, *more, **named)
        elif self._counts():
            self._steps[-1][f"{os.path.basename(filename)}:{lineno}"] = None
