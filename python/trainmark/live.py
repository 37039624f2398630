"""Sends a model that exists only in this Python to the processes that measure it.

It is pickled beside a small file that loads it, and that file is an ordinary FILE.py:FUNCTION.
"""

import contextlib
import importlib.util
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .flags import Word
from .program import TrainmarkError, UsageError

_PARTS = ("make_batch", "loss", "predict")
_LOADER = """\
import sys

if sys.version_info[:2] != {version}:
    raise RuntimeError("it was made in Python {version[0]}.{version[1]}, and loads in no other")
sys.path += [folder for folder in {path!r} if folder not in sys.path]


def build():
    import torch

    sent = torch.load({file!r}, map_location="cpu", weights_only=False)
    if callable(sent):
        return sent()
    # Set anew, as a new module's are, so that a prediction can take their values away.
    twins = {{}}
    for module in sent[0].modules():
        for name, weight in list(module._parameters.items()):
            if weight is not None:
                module.register_parameter(name, twins.get(weight, weight))
                twins[weight] = module._parameters[name]
    return sent
"""


def _is_module(model: Any) -> bool:
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def _to_send(model: Any, parts: dict[str, Any], infers: bool) -> tuple[str, Any]:
    """The model's name, and either a function that builds it or what such a function returns."""
    if _is_module(model):
        if "predict" in parts and infers:
            parts = {"loss": parts["predict"]} | parts  # No loss is computed.
        if not {"make_batch", "loss"} <= parts.keys():
            raise UsageError(
                "a module needs the functions make_batch(size) and loss(module, batch), as in "
                "trainmark.model(module, make_batch=make_batch, loss=loss)"
            )
        model = (model, *(parts[name] for name in _PARTS if name in parts))
    if isinstance(model, tuple) and model and _is_module(model[0]):
        if any(each.is_meta for each in (*model[0].parameters(), *model[0].buffers())):
            raise UsageError("the module's tensors have no values; give a function that builds it")
        return type(model[0]).__name__, model
    if callable(model) and not isinstance(model, type):
        return getattr(model, "__name__", "build").strip("<>"), model
    raise UsageError(
        f"{model!r:.60} is no model: give a name, a path, a torch.nn.Module, "
        "or a function that returns (module, make_batch, loss)"
    )


def _write(name: str, sent: Any, folder: Path) -> str:
    """Pickles the model into the folder, and returns the FILE.py:FUNCTION that loads it."""
    for package in ("cloudpickle", "torch"):
        if importlib.util.find_spec(package) is None:
            raise UsageError(f"sending {name} needs {package}: run `pip install {package}`")
    import torch

    file = folder / "model.pickle"
    try:
        torch.save(sent, file, pickle_module=importlib.import_module("cloudpickle"))
    except Exception as error:
        raise UsageError(
            f"{name} cannot be sent to another process: {error}. Something that it refers to, such "
            "as an open file, a lock or a generator, cannot be copied; make that in the function"
        ) from error
    path = [os.path.abspath(each) for each in sys.path]
    loader = _LOADER.format(version=tuple(sys.version_info[:2]), path=path, file=str(file))
    (folder / "from_python.py").write_text(loader, encoding="utf-8")
    return f"{folder}/from_python.py:build"


@contextlib.contextmanager
def sending(models: Sequence[Any], options: dict[str, Any]) -> Iterator[list[Word]]:
    """The models as operands. Takes the functions that go with a module out of `options`.

    The copies lie in the user's cache, which a cluster's nodes see too. They stay for `resume`
    after an interrupt, and for a run that is detached.
    """
    parts = {name: options.pop(name) for name in _PARTS if callable(options.get(name))}
    if parts and not any(map(_is_module, models)):
        raise UsageError(f"{' and '.join(parts)} can only go with a torch.nn.Module")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "trainmark/sent")
    folders: dict[str, Path] = {}
    stays = bool(options.get("detach"))
    try:
        operands: list[Word] = []
        for number, model in enumerate(models, start=1):
            if isinstance(model, str | os.PathLike):
                operands.append(model)
                continue
            name, sent = _to_send(model, parts, options.get("mode") == "infer")
            name = f"{name}-{number}" if name in folders else name
            cache.mkdir(parents=True, exist_ok=True)
            folders[name] = Path(tempfile.mkdtemp(dir=cache))
            operands.append(f"{name}={_write(name, sent, folders[name])}")
        yield operands
    except KeyboardInterrupt:
        stays = True
        raise
    except TrainmarkError as error:
        text = str(error)
        for name, folder in folders.items():
            text = re.sub(re.escape(f"{folder}/from_python.py") + r"(:\w+)?", name, text)
        error.args = (text,)
        raise
    finally:
        for folder in () if stays else folders.values():
            shutil.rmtree(folder, ignore_errors=True)
