"""Exports a model, checks the runtime's output against PyTorch's, and steps the runtime."""

import contextlib
import dataclasses
import gc
import hashlib
import math
import tempfile
import time
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from ..models.blueprint import Blueprint, Notes
from ..protocol.errors import WorkerError, causes, explain, one_line
from ..protocol.request import Trial, TrialRequest
from ..training.inference import InferenceStep
from ..training.step import Placement, Step
from ..training.strategy import Strategy
from .engines import Call, Engine, find_engine
from .graphs import DecoderGraph, ForwardGraph, decode

Graph = ForwardGraph | DecoderGraph

# As a share of an output's largest value. Rounding gives about 1e-6 in fp32, and 1e-2 in bf16.
_MOST_DIFFERENCE = 1e-3


class RuntimeStep(InferenceStep):
    def __init__(
        self, blueprint: Blueprint, trial: Trial, placement: Placement, graph: Graph, call: Call
    ) -> None:
        super().__init__(blueprint, trial, placement, graph)
        self._call = call

    def make_inputs(self) -> list[Any]:
        return [self.model.inputs_of(batch) for batch in super().make_inputs()]

    def run(self, inputs: list[Any]) -> list[torch.Tensor]:
        if self.generates:
            self.take_tokens(decode(self._call, inputs[0]))
        else:
            self._call(inputs[0])
        return []


class OtherRuntime(Strategy):
    def __init__(self, device: torch.device, request: TrialRequest) -> None:
        super().__init__(device)
        self._request = request
        self._name = request.trial.runtime
        self._engine: Engine = find_engine(self._name)
        if request.memory_limit is not None:
            text = f"the memory of {self._name} cannot be told from that of the export"
            raise WorkerError("unsupported", text, "leave out --memory-limit")

    @torch.no_grad()
    def make_step(
        self, blueprint: Blueprint, trial: Trial, model: torch.nn.Module, notes: Notes
    ) -> Step:
        kind = DecoderGraph if trial.new_tokens and blueprint.generates else ForwardGraph
        graph = kind(blueprint, trial, model.eval()).eval()
        notes.settings["runtime_version"] = self._engine.library().__version__
        notes.settings["threads"] = str(torch.get_num_threads())
        cure = _cure_for(blueprint, graph)
        with self._refusing("does not export to", cure):
            folder = self._exported(graph)
        self.export_seconds = float((folder / "seconds").read_text())
        batch = blueprint.make_batch(trial, torch.float32, self.device)
        with self._refusing("does not run in", cure):
            call = self._engine.load(folder, torch.get_num_threads())
            outputs, expected = graph.outputs_of_both(call, batch)
        notes.settings["output_difference"] = f"{self._checked(outputs, expected):.1e}"
        del graph.model
        gc.collect()  # Or what the export has left is collected in some step.
        return RuntimeStep(blueprint, trial, self, graph, call)

    def _exported(self, graph: Graph) -> Path:
        """The export's folder, from an earlier attempt or new. It is named only once complete."""
        trial = self._request.trial
        if isinstance(graph, DecoderGraph):  # It serves every batch size.
            trial = dataclasses.replace(trial, batch=1)
        name = hashlib.sha256(repr((self._request.model, trial)).encode()).hexdigest()
        assert self._request.exports
        folder = Path(self._request.exports, name)
        if not folder.exists():
            folder.parent.mkdir(exist_ok=True)
            draft = Path(tempfile.mkdtemp(dir=folder.parent))
            start = time.perf_counter()
            self._engine.write(graph.export(), draft)
            (draft / "seconds").write_text(str(time.perf_counter() - start))
            with contextlib.suppress(OSError):  # A rival in a match was quicker.
                draft.rename(folder)
        return folder

    def _checked(self, outputs: Sequence[Any], expected: list[torch.Tensor]) -> float:
        if not expected:
            text = f"{self._request.model.id} gives no tensor to hold {self._name} against"
            raise WorkerError("unsupported", text, "have `predict` return the output")
        worst = math.inf
        if [each.shape for each in outputs] == [tuple(each.shape) for each in expected]:
            worst = max(map(_difference, outputs, expected))
        if worst > _MOST_DIFFERENCE:
            amount = f"by {worst:.2%} of its largest value"
            raise WorkerError(
                "failed",
                f"the output of {self._name} differs from PyTorch's "
                f"{amount if worst < math.inf else 'in shape, or is not finite'}",
                "it is not timed, since it does not compute this model",
            )
        return worst

    @contextlib.contextmanager
    def _refusing(self, what: str, cure: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError) or explain(error).kind == "out-of-memory":
                raise
            traceback.print_exception(error)
            raise WorkerError(
                "unsupported",
                f"the model {what} {self._name}: {one_line(causes(error)[-1])}",
                f"{cure}; `trainmark show` has the whole error",
            ) from None


def _cure_for(blueprint: Blueprint, graph: Graph) -> str:
    if blueprint.describe().task == "custom":
        return "give a `predict` function without the loss, that branches on no tensor's value"
    return "try --attention eager" + (" or --new-tokens 0" * isinstance(graph, DecoderGraph))


def _difference(output: Any, expected: torch.Tensor) -> float:
    """The largest gap as a share of the largest value. Equal infinities, as of masks, agree."""
    ours, theirs = torch.tensor(output).float(), expected.float()
    if not theirs.numel():
        return 0
    gap = (ours - theirs).masked_fill_(ours == theirs, 0).abs().max()
    largest = theirs.nan_to_num(0, 0, 0).abs().max()
    return float((gap / largest.clamp(min=1e-30)).nan_to_num(math.inf, math.inf))
