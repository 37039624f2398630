"""What the worker asks of Linux: leaving, dying with a parent, cores, and sizes of memory."""

import contextlib
import ctypes
import functools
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


def current_core() -> int:
    return ctypes.CDLL(None).sched_getcpu()


def move_to_core(core: int) -> None:
    """Moves this thread to the core without pinning it, unless that is on another NUMA node."""
    allowed, here = os.sched_getaffinity(0), current_core()
    if core != here and core in allowed and _memory_nodes(core) == _memory_nodes(here):
        os.sched_setaffinity(0, {core})
        os.sched_setaffinity(0, allowed)


@functools.cache
def _memory_nodes(core: int) -> list[str]:
    return [node.name for node in Path(f"/sys/devices/system/cpu/cpu{core}").glob("node*")]


def release_free_memory() -> None:
    """Has glibc give back the holes in its heap, which would count as resident."""
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def status_bytes(field: str) -> int | None:
    """A size of this process, such as `VmHWM`."""
    return _size_in("/proc/self/status", field)


def available_bytes() -> int:
    """The host's memory that can be had without swapping."""
    size = _size_in("/proc/meminfo", "MemAvailable")
    if size is None:
        raise OSError("/proc/meminfo does not say how much memory is available")
    return size


def _size_in(file: str, field: str) -> int | None:
    """Reads a line such as "VmHWM:  1024 kB"."""
    with contextlib.suppress(OSError):
        for line in Path(file).read_text().splitlines():
            if line.startswith(field + ":"):
                return int(line.split()[1]) * 1024
    return None
