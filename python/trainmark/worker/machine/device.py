"""The device of this process: whether it can run a trial, and waiting for it."""

import os
import time

import torch

from ..protocol.errors import WorkerError
from .driver import missing_kernels
from .precision import PRECISIONS

_PRODUCTS = 7
_SUSTAINED_SECONDS = 0.3
_FIRST_WITH_FP8 = (9, 4) if torch.version.hip else (8, 9)  # The MI300, and Ada.


def gpu_has_bf16() -> bool:
    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)


def gpu_count() -> int:
    """Starts CUDA. Until then PyTorch counts NVML's cards, of which CUDA shows fewer under MIG."""
    if not torch.cuda.is_available():
        return 0
    return int(torch._C._cuda_getDeviceCount())


def open_device(
    kind: str, precision_name: str, index: int = 0, *, runs_kernels: bool = True
) -> torch.device:
    precision = PRECISIONS[precision_name]
    if kind == "cpu":
        if precision.tf32:
            raise WorkerError("unsupported", "a CPU has no tf32", "use --precision fp32")
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise WorkerError(
            "input",
            f"PyTorch {torch.__version__} sees no GPU",
            "use --device cpu, or check the driver and CUDA_VISIBLE_DEVICES",
        )
    if index >= (count := gpu_count()):
        message = f"PyTorch sees {count} GPUs, and the trial needs more"
        raise WorkerError("unsupported", message, "lower --devices, or check CUDA_VISIBLE_DEVICES")
    torch.cuda.set_device(index)
    if runs_kernels and (fault := missing_kernels(index)):
        raise fault
    if torch.bfloat16 in (precision.weights, precision.autocast) and not gpu_has_bf16():
        raise WorkerError("unsupported", "this GPU has no bf16", "use --precision fp16-mixed")
    if precision.fp8 and torch.cuda.get_device_capability(index) < _FIRST_WITH_FP8:
        raise WorkerError("unsupported", "this GPU has no fp8", "use --precision bf16")
    torch.backends.cuda.matmul.allow_tf32 = precision.tf32
    if precision.tf32:
        _check_tf32()
    if precision_name == "fp32":  # Convolutions would use tf32 unasked.
        torch.backends.cudnn.allow_tf32 = False
    return torch.device("cuda", index)


def _check_tf32() -> None:
    """Where tf32 is absent or forbidden, PyTorch takes the switch and computes in fp32."""
    if hasattr(torch.cuda, "is_tf32_supported"):
        is_supported = torch.cuda.is_tf32_supported()
    else:  # At NVIDIA it came with the same generation as bf16.
        is_supported = gpu_has_bf16() and not torch.version.hip
    if not is_supported:
        message = f"PyTorch {torch.__version__} has no tf32 on this GPU"
        raise WorkerError("unsupported", message, "use --precision fp32")
    if torch.version.hip:
        if not torch.backends.cuda.matmul.allow_tf32:
            message = f"PyTorch {torch.__version__} keeps tf32 off on AMD GPUs"
            raise WorkerError("unsupported", message, "set HIPBLASLT_ALLOW_TF32=1")
    elif os.environ.get("NVIDIA_TF32_OVERRIDE") == "0":
        message = "NVIDIA_TF32_OVERRIDE=0 turns tf32 off"
        raise WorkerError("unsupported", message, "unset it, or use --precision fp32")


def synchronise(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def product_seconds(device: torch.device) -> float:
    """How long a fixed matrix product takes."""
    if device.type == "cuda":
        return _sustained_product_seconds(device)
    matrix = torch.ones(256, 256)
    times = []
    for _ in range(_PRODUCTS):
        start = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - start)
    # A busy machine interrupts whichever rank is running, which says nothing about that rank.
    return min(times)


def _sustained_product_seconds(device: torch.device) -> float:
    """Multiplies random values for a while, since a GPU throttles only under a lasting load."""
    torch.cuda.empty_cache()  # The trial may have filled it.
    matrix = torch.randn(4096, 4096, dtype=torch.float16, device=device)
    matrix @ matrix
    synchronise(device)
    count, start = 0, time.perf_counter()
    while (seconds := time.perf_counter() - start) < _SUSTAINED_SECONDS or not count:
        for _ in range(_PRODUCTS):
            matrix @ matrix
        synchronise(device)
        count += _PRODUCTS
    return seconds / count
