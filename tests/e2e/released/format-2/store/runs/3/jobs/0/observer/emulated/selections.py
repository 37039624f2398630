"""Takes a mask on the GPU to select everything, which needs the most memory that it can.

The size of `x[mask]` is a computed value, which the emulator would invent as 0.
"""

import os
import traceback
import warnings
from typing import Any

import torch

_NOT_THE_SCRIPTS = (os.path.dirname(torch.__file__), os.path.dirname(os.path.dirname(__file__)))


class Selections:
    def __init__(self) -> None:
        self.places: list[str] = []
        self._operations = torch.library.Library("aten", "IMPL")
        with warnings.catch_warnings():  # It warns that a kernel is replaced.
            warnings.simplefilter("ignore")
            self._operations.impl("nonzero", self._nonzero, "CUDA")

    def _nonzero(self, mask: Any) -> Any:
        frames = reversed(traceback.extract_stack())
        frame = next(
            (each for each in frames if not each.filename.startswith(_NOT_THE_SCRIPTS)), None
        )
        place = frame and f"{os.path.basename(frame.filename)}:{frame.lineno}"
        if place and place not in self.places and not torch._C._current_autograd_node():
            self.places.append(place)
        return torch.zeros(mask.dim(), mask.numel(), dtype=torch.long, device=mask.device).t()
