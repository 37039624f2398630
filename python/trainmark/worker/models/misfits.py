"""Turns the errors of a model that does not suit its config or its inputs into refusals."""

import contextlib
from collections.abc import Iterator

import torch

from ..machine import emulator
from ..protocol.errors import WorkerError, explain
from ..protocol.request import ModelSpec
from .config import missing_library

# What a model raises at a config or an input that does not suit it. Not their subclasses, which
# are those of compilers, devices and process groups.
_MISFITS = (
    AssertionError,
    AttributeError,
    IndexError,
    KeyError,
    NotImplementedError,
    RuntimeError,
    TypeError,
    UnboundLocalError,
    ValueError,
    ZeroDivisionError,
)
NEEDS_TWO_SAMPLES = "more than 1 value per channel"  # Says batch normalisation.
_NOT_MISFITS = ("CUDA", "cuDNN", "HIP", NEEDS_TWO_SAMPLES)


@contextlib.contextmanager
def refusing(spec: ModelSpec, what: str, hint: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise missing_library(spec, error) from error
    except _MISFITS as error:
        is_other = type(error) not in _MISFITS or any(w in str(error) for w in _NOT_MISFITS)
        # Among several ranks the layout is the likelier cause.
        if is_other or explain(error).kind != "failed" or torch.distributed.is_initialized():
            raise
        if emulator.invented_reads():
            message = "the model needs values that it computes, and the emulator invents those"
            raise WorkerError("unsupported", message) from error
        message = f"{what}: {explain(error).message}"
        raise WorkerError("unsupported", message, hint) from error
