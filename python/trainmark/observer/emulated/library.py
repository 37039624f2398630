"""Calls into the two preloaded libraries, the emulator and the guard."""

import ctypes

_PROCESS = ctypes.CDLL(None)


def is_loaded() -> bool:
    return all(
        hasattr(_PROCESS, f"trainmark_{name}") for name in ("emulator_has_started", "guard_seal")
    )


def count(what: str) -> int:
    function = getattr(_PROCESS, f"trainmark_emulator_{what}")
    function.restype = ctypes.c_uint64
    return function()


def unsupported_call() -> str:
    """The first call that the emulator refused; empty if there was none."""
    _PROCESS.trainmark_emulator_unsupported.restype = ctypes.c_char_p
    return _PROCESS.trainmark_emulator_unsupported().decode()


def seal() -> None:
    """From now on no process of the script writes a file or reaches the network."""
    _PROCESS.trainmark_guard_seal()
