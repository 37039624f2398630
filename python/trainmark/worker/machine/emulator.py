"""What the emulated GPU tells of itself, in a process that runs on one."""

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any

from ..protocol.errors import WorkerError


def _ask(question: str, kind: type = ctypes.c_uint64) -> Any:
    """Calls `trainmark_emulator_QUESTION`. Returns None in a process without the emulator."""
    function = getattr(ctypes.CDLL(None), f"trainmark_emulator_{question}", None)
    if function is None:
        return None
    function.restype = kind
    return function()


def is_emulated() -> bool:
    return _ask("has_started") is not None


def emulated_driver_has_started() -> bool:
    return bool(_ask("has_started"))


def invented_reads() -> int:
    """How often the process has read a value that a real GPU would have computed."""
    return _ask("invented_reads") or 0


def convolutions() -> int:
    """How many convolutions cuDNN has planned. The emulator does not know their workspaces."""
    return _ask("convolutions") or 0


@contextlib.contextmanager
def supported_calls_only() -> Iterator[None]:
    """Fails if the emulator has refused a call, even where a library has hidden that error."""
    try:
        yield
    finally:
        if symbol := _ask("unsupported", ctypes.c_char_p):
            raise WorkerError(
                "unsupported",
                f"the emulated GPU does not support {symbol.decode()}",
                "with TRAINMARK_EMULATOR=off, `fit` answers from fake tensors and a margin",
            )
