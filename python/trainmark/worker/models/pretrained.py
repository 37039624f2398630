"""Loads a model's real weights, for `--weights`."""

from typing import Any

import torch

from ..protocol.errors import WorkerError, explain, one_line
from ..protocol.request import ModelSpec
from .blueprint import Notes
from .config import repository_of


def load_pretrained(
    spec: ModelSpec, notes: Notes, auto_class: Any, **options: Any
) -> torch.nn.Module:
    """Into the host's memory, from which a layout moves each block to its device."""
    try:
        model, report = auto_class.from_pretrained(
            repository_of(spec), output_loading_info=True, **options
        )
    except Exception as error:
        is_about_files = isinstance(error, OSError) or type(error).__name__ == "SafetensorError"
        if not is_about_files or explain(error).kind == "out-of-memory":
            raise
        raise WorkerError(
            "input",
            f"cannot load the weights of {spec.id}: {one_line(error)}",
            "give a Hugging Face id or a folder with weights, or leave out --weights",
        ) from error
    notes.settings["weights"] = "real"
    if missing := sorted(report["missing_keys"]):
        more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        notes.warn(
            "missing-weights", f"the checkpoint lacks {missing[0]}{more}; these start random"
        )
    return model
