"""The life of a worker process on Linux."""

import contextlib
import ctypes
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

_PR_SET_PDEATHSIG = 1


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    ctypes.CDLL(None).fflush(None)


def leave(status: int) -> NoReturn:
    """Exits without taking the interpreter apart, which takes about a second with torch loaded."""
    try:
        flush_output()
    finally:
        os._exit(status)


def die_with(parent: int) -> None:
    """Has the kernel kill this process when `parent`, which forked it, ends."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    if os.getppid() != parent:  # It ended before the line above.
        os._exit(1)


def release_free_memory() -> None:
    """Has glibc give back the holes in its heap, which would count as resident."""
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def status_bytes(field: str) -> int | None:
    """A size from /proc/self/status, such as `VmHWM`."""
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/status").read_text().splitlines():
            if line.startswith(field + ":"):
                return int(line.split()[1]) * 1024
    return None


def available_bytes() -> int:
    """The host's memory that can be had without swapping."""
    fields = dict(line.split(":") for line in Path("/proc/meminfo").read_text().splitlines())
    return int(fields["MemAvailable"].split()[0]) * 1024
