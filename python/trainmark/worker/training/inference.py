"""One step of inference: a forward pass, or a prompt read and a fixed number of tokens made."""

import time
from collections.abc import Iterator
from typing import Any

import torch

from ..machine.device import synchronise
from .step import Step


class InferenceStep(Step):
    _first_token_at = 0.0

    @property
    def generates(self) -> bool:
        return self.trial.new_tokens > 0 and self.blueprint.generates

    def run(self, inputs: list[Any]) -> list[torch.Tensor]:
        # Not `inference_mode`, whose tensors sharded layouts cannot use.
        with torch.no_grad(), self.autocast():
            self.forward(inputs[0])
        return []

    def forward(self, batch: Any) -> None:
        if self.generates:
            self.take_tokens(self.blueprint.generate(self.model, batch))
        else:
            self.blueprint.predict(self.model, batch)

    def take_tokens(self, tokens: Iterator[Any]) -> None:
        next(tokens)
        synchronise(self.placement.device)
        self._first_token_at = time.perf_counter()
        for _ in range(self.trial.new_tokens - 1):
            next(tokens)

    def facts(self, start: float) -> dict[str, Any]:
        if not self.generates:
            return {"updated": True}
        seconds = self.placement.gather(self._first_token_at - start)
        return {"updated": True, "first_token_seconds": seconds}
