"""Any PyTorch model, from a function in the user's file: `my_net.py:build`."""

import contextlib
import importlib.util
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from ..protocol.errors import WorkerError, explain
from ..protocol.request import Trial
from .blueprint import Description, Flops, Notes
from .forms import tensor_leaves
from .weights import weightless

_ID = re.compile(r"(.+\.py):([^:/]+)")
_CONTRACT = (
    "return (module, make_batch, loss), where make_batch(size) returns a batch "
    "and loss(module, batch) a scalar tensor"
)


def is_custom(model_id: str) -> bool:
    return _ID.fullmatch(model_id) is not None


def _shapes_in(batch: Any) -> list[torch.Size]:
    return [each.shape for each in tensor_leaves(batch) if each.dim()]


@dataclass(frozen=True)
class _Parts:
    make_batch: Callable[..., Any]
    loss: Callable[[torch.nn.Module, Any], Any]
    predict: Callable[[torch.nn.Module, Any], Any] | None = None

    @property
    def has_tokens(self) -> bool:
        return "seq" in inspect.signature(self.make_batch).parameters


class CustomModel:
    generates = False

    def __init__(self, model_id: str) -> None:
        self._id = model_id
        file, name = model_id.rsplit(":", 1)
        self._file = Path(file).absolute()
        self._name = name
        self._function = self._find_function()
        self._built: _Parts | None = None
        self._checked_sizes = {1}

    def describe(self) -> Description:
        if self._built is None:
            try:
                with weightless():
                    self._build()
            except WorkerError:  # It may need its weights' values, or move them.
                self._build()
        return Description(self._id, None, "custom", self._parts.has_tokens)

    def create(self, trial: Trial, dtype: torch.dtype, notes: Notes) -> torch.nn.Module:
        if trial.attention:
            message = f"the attention of {self._id} is chosen by its own code"
            raise WorkerError("unsupported", message, "leave out --attention")
        model = self._build().to(dtype)
        if not trial.infers and not any(each.requires_grad for each in model.parameters()):
            raise WorkerError("input", f"{self._id} has no weight to train", "use --mode infer")
        if trial.infers and self._parts.predict is None:
            notes.warn(
                "custom-model",
                f"the time includes the loss, as {self._name} returns no `predict` function",
            )
        notes.settings["architecture"] = type(model).__name__
        return model.train()

    def create_with_own_weights(
        self, trial: Trial, dtype: torch.dtype, notes: Notes
    ) -> torch.nn.Module:
        return self.create(trial, dtype, notes)

    def lora_options(self) -> dict[str, Any]:
        return {}

    def make_batch(self, trial: Trial, dtype: torch.dtype, device: torch.device) -> Any:
        def place(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.to(device, dtype if tensor.is_floating_point() else None)

        length = {"seq": trial.seq} if self._parts.has_tokens else {}
        batch = self._parts.make_batch(trial.batch, **length)
        if trial.batch not in self._checked_sizes:
            self._check_size(batch, trial.batch, length)
        return tree_map_only(torch.Tensor, place, batch)

    def _check_size(self, batch: Any, size: int, length: dict[str, Any]) -> None:
        """A slice of a short data set stops growing, and would count samples that are not there.

        Samples need not lie along the first dimension, so a smaller batch must look the same too.
        """
        shapes = _shapes_in(batch)
        rows = max((shape[0] for shape in shapes), default=size)
        if rows < size and not any(size in shape for shape in shapes):
            smaller = self._parts.make_batch(size - 1, **length)
            if _shapes_in(smaller) == shapes:
                raise WorkerError(
                    "input",
                    f"make_batch({size}) gives only {rows} samples",
                    "have it give as many as it is asked for, by repeating some if need be",
                )
        self._checked_sizes.add(size)

    def loss(self, model: torch.nn.Module, batch: Any) -> torch.Tensor:
        loss = self._parts.loss(model, batch)
        if not isinstance(loss, torch.Tensor) or loss.numel() != 1:
            found = f"shape {list(loss.shape)}" if hasattr(loss, "shape") else type(loss).__name__
            raise WorkerError(
                "input", f"the loss of {self._id} is not a scalar: {found}", _CONTRACT
            )
        return loss

    def predict(self, model: torch.nn.Module, batch: Any) -> Any:
        return (self._parts.predict or self._parts.loss)(model, batch)

    def generate(self, model: torch.nn.Module, batch: Any) -> Iterator[torch.Tensor]:
        raise WorkerError("unsupported", f"{self._id} does not generate tokens")

    def flops(self, model: torch.nn.Module, trial: Trial) -> Flops | None:
        return None

    @property
    def _parts(self) -> _Parts:
        assert self._built is not None
        return self._built

    def _find_function(self) -> Callable[[], Any]:
        spec = importlib.util.spec_from_file_location(f"_user_{self._file.stem}", self._file)
        if not self._file.is_file() or spec is None or spec.loader is None:
            raise WorkerError("input", f"there is no file {self._file}", "give FILE.py:FUNCTION")
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        sys.path.insert(0, str(self._file.parent))  # It finds its neighbours, as a script does.
        with self._users_fault():
            spec.loader.exec_module(module)
        if not callable(function := getattr(module, self._name, None)):
            defined = inspect.getmembers(module, inspect.isfunction)
            names = [name for name, each in defined if each.__module__ == spec.name]
            raise WorkerError(
                "input",
                f'{self._file} has no function "{self._name}"',
                f"it has {', '.join(names)}" if names else f"define it, and {_CONTRACT}",
            )
        return function

    def _build(self) -> torch.nn.Module:
        with self._users_fault():
            returned = self._function()
        match returned:
            case [torch.nn.Module() as module, *functions] if len(functions) in (2, 3) and all(
                map(callable, functions)
            ):
                self._built = _Parts(*functions)
                return module
        parts = returned if isinstance(returned, tuple | list) else [returned]
        found = ", ".join(type(part).__name__ for part in parts)
        raise WorkerError("input", f"{self._id} returned ({found})", _CONTRACT)

    @contextlib.contextmanager
    def _users_fault(self) -> Iterator[None]:
        """Turns an error of the user's code into an `input` error that names its line."""
        try:
            yield
        except SystemExit as error:
            hint = 'put what it runs as a script under `if __name__ == "__main__":`'
            raise WorkerError("input", f"{self._file} called exit", hint) from error
        except Exception as error:
            known = explain(error)
            if known.kind != "failed":
                raise
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f":{frame.lineno}" for frame in frames if frame.filename == str(self._file)]
            place = f"{self._file}{lines[-1] if lines else ''}"
            raise WorkerError("input", f"{place}: {known.message}") from error
