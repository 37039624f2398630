"""Whether this build of PyTorch can use NVIDIA's driver and GPUs here."""

import ctypes
import functools
import os
import re

import torch

from ..protocol.errors import WorkerError

_BUILDS = "from https://pytorch.org/get-started"


def hide_gpus_of_old_driver() -> None:
    """Otherwise `is_available()`, which asks NVML, says yes, and even work on the CPU fails."""
    if old_driver():
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


@functools.cache
def old_driver() -> WorkerError | None:
    """The error to report if the driver is too old for this PyTorch."""
    if not torch.version.cuda or not torch.cuda.is_available():
        return None
    needed, offered = int(torch.version.cuda.split(".")[0]), _drivers_cuda()
    if not 0 < offered < needed:
        return None
    return WorkerError(
        "unsupported",
        f"PyTorch {torch.__version__} is built for CUDA {needed}, "
        f"and the driver supports only CUDA {offered}",
        f"update the driver, or install a build of torch for CUDA {offered} {_BUILDS}",
    )


def _drivers_cuda() -> int:
    """The newest major CUDA that the driver supports, or 0. A child asks, to keep forking safe."""
    if pid := os.fork():
        return max(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), 0)
    version = ctypes.c_int()
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    finally:
        os._exit(version.value // 1000)


def missing_kernels(index: int) -> WorkerError | None:
    """The error to report if this PyTorch has no code for that GPU.

    Machine code runs on later GPUs of its own major version, and PTX on all later ones.
    """
    built = re.findall(r"(sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))
    if not built:  # AMD's have other names.
        return None
    major, minor = torch.cuda.get_device_capability(index)
    for kind, number in built:
        if int(number) <= 10 * major + minor and (kind == "compute" or int(number) // 10 == major):
            return None
    return WorkerError(
        "unsupported",
        f"PyTorch {torch.__version__} has no kernels for the "
        f"{torch.cuda.get_device_name(index)} (sm_{major}{minor})",
        f"install a build of torch that has them {_BUILDS}",
    )
