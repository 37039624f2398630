"""Limits memory, and finds its peak without slowing a timed step."""

import contextlib
import ctypes
import gc
import resource
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch

from ..machine.fork_safety import start_threads
from ..machine.linux import available_bytes, status_bytes
from ..protocol.errors import WorkerError
from .step import Step, TrainingStep
from .strategy import Strategy

_MIB = 1 << 20
_SHARE_OF_HOST = 0.9


@dataclass(frozen=True)
class Peak:
    tensor_bytes: int | None
    device_bytes: int | None
    limited_bytes: int | None  # What `memory_limit` bounds.


@contextlib.contextmanager
def memory_limit(device: torch.device, limit: int | None) -> Iterator[None]:
    """On a CPU it bounds the process's data, libraries included; on a GPU, PyTorch's allocator."""
    if device.type == "cuda" and torch.cuda.get_device_properties(device).is_integrated:
        # Its memory is the host's, so a batch too large would freeze the machine and raise nothing.
        free = int(_SHARE_OF_HOST * available_bytes()) + torch.cuda.memory_reserved(device)
        limit = min(limit or free, free)
    if limit is None:
        yield
    elif device.type == "cuda":
        total = torch.cuda.get_device_properties(device).total_memory
        torch.cuda.set_per_process_memory_fraction(min(limit / total, 1.0), device)
        yield
    else:
        start_threads()  # OpenMP aborts the process if it cannot have their stacks later.
        used = status_bytes("VmData") or 0
        if used >= limit:
            raise WorkerError(
                "out-of-memory",
                f"Python and PyTorch alone take {used // _MIB} MiB, "
                f"and the limit is {limit // _MIB} MiB",
                "raise --memory-limit",
            )
        before, hard = resource.getrlimit(resource.RLIMIT_DATA)
        soft = limit if before == resource.RLIM_INFINITY else min(limit, before)
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
        try:
            yield
        finally:  # Reporting a failure takes memory too.
            resource.setrlimit(resource.RLIMIT_DATA, (before, hard))


def forget_peak(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)


def find_peak(strategy: Strategy, one_step: Callable[[], object]) -> Peak:
    """A GPU's allocator keeps its peak for free. A CPU's must be watched, in one more step."""
    device = strategy.device
    if strategy.export_seconds is not None:  # A runtime's memory cannot be told from its export's.
        return Peak(None, None, None)
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
        reserved = torch.cuda.max_memory_reserved(device)
        released = reserved - torch.cuda.memory_reserved(device)
        # Where a GPU's memory is the host's, what is not free includes the page cache.
        is_hosts = torch.cuda.get_device_properties(device).is_integrated
        whole = None if is_hosts else total - free + released
        return Peak(torch.cuda.max_memory_allocated(device), whole, reserved)
    resident, data = status_bytes("VmHWM"), _most_data_bytes()  # Before the profiler adds its own.
    with _counting_all_threads():
        if strategy.replaces_tensors:
            one_step()  # The allocator counts a release only if it has counted the allocation.
        held = _host_tensor_bytes() + strategy.hidden_bytes
        return Peak(held + _most_allocated_by(one_step), resident, data)


@contextlib.contextmanager
def watching_offloaded(step: Step) -> Iterator[list[int]]:
    """The bytes of tensors in the host's memory at each update, while all gradients are there."""
    seen: list[int] = []
    assert isinstance(step, TrainingStep)
    with step.optimizer.register_step_post_hook(lambda *_: seen.append(_host_tensor_bytes())):
        yield seen


def _host_tensor_bytes() -> int:
    gc.collect()
    return storage_bytes(each for each in gc.get_objects() if issubclass(type(each), torch.Tensor))


def _most_data_bytes() -> int | None:
    """The kernel keeps the peak of all mappings only. Those that are not data hardly change."""
    most, mapped, data = map(status_bytes, ("VmPeak", "VmSize", "VmData"))
    return most - (mapped - data) if most and mapped and data else None


def storage_bytes(tensors: Iterable[torch.Tensor]) -> int:
    """The bytes that the tensors take in the host's memory. Views of one storage count once.

    Wrappers such as DTensor own no storage, and torch.compile's fake tensors only claim the CPU.
    """
    sizes = {}
    for tensor in tensors:
        if tensor.device.type == "cpu" and not hasattr(tensor, "__tensor_flatten__"):
            with contextlib.suppress(RuntimeError, NotImplementedError):
                storage = tensor.untyped_storage()
                if storage.device.type == "cpu":
                    sizes[storage._cdata] = storage.nbytes()
    return sum(sizes.values())


def _most_allocated_by(work: Callable[[], object]) -> int:
    """From the allocator's own events, so kernels' scratch space and compiled code count too."""
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profiler:
        work()
    nodes = list(profiler.kineto_results.experimental_event_tree())
    for node in nodes:
        nodes += node.children
    events = [node for node in nodes if node.name == "[memory]"]
    if not events:
        return 0
    first = min(events, key=lambda event: event.start_time_ns).extra_fields
    before = first.total_allocated - first.alloc_size
    return max(before, *(event.extra_fields.total_allocated for event in events)) - before


@contextlib.contextmanager
def _counting_all_threads() -> Iterator[None]:
    """Makes the allocator count what gloo's threads free, though no profiler listens there."""
    try:
        library = ctypes.CDLL(str(Path(torch.__file__).parent / "lib/libc10.so"))
        counts = ctypes.c_bool.in_dll(library, "FLAGS_caffe2_report_cpu_memory_usage")
    except (OSError, ValueError):  # Another build, whose peak can be a few buffers too high.
        counts = ctypes.c_bool()
    counts.value = True
    try:
        yield
    finally:
        counts.value = False
