"""Whether a child of this process could use PyTorch as a fresh process does."""

import contextlib
import os
import signal

from .emulator import emulated_driver_has_started
from .linux import die_with

# Open once CUDA or ROCm has started. Counting devices through NVML opens neither.
_DRIVER_FILES = ("/dev/nvidia-uvm", "/dev/kfd")
_PROBE_SECONDS = 5


def why_unsafe() -> str | None:
    if _touched_a_device():
        return "an import started the GPU driver, which a forked process cannot use"
    if not _child_can_compute():
        return "an import started a thread pool, without which a forked process hangs"
    return None


def start_threads() -> None:
    """Runs an operation just large enough for PyTorch to share it among its threads."""
    import torch

    torch.ones(1 << 17).sum()


def _touched_a_device() -> bool:
    import torch

    opened = set()
    for descriptor in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            opened.add(os.readlink(f"/proc/self/fd/{descriptor}"))
    has_started = torch.cuda.is_initialized() or emulated_driver_has_started()
    return has_started or not opened.isdisjoint(_DRIVER_FILES)


def _child_can_compute() -> bool:
    """GNU OpenMP in a child waits for ever for the threads that its parent had. So try it."""
    parent = os.getpid()
    if pid := os.fork():
        return os.waitpid(pid, 0)[1] == 0
    status = 1
    try:
        die_with(parent)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_PROBE_SECONDS)
        start_threads()
        status = 0
    finally:
        os._exit(status)
