"""The `describe` request: the machine, and the facts of each model. Builds nothing."""

import contextlib
import platform
from dataclasses import asdict
from importlib import metadata

import torch

from ..machine.device import gpu_has_bf16
from ..machine.driver import missing_kernels, old_driver
from ..protocol.channel import Channel, Message
from ..protocol.errors import WorkerError
from ..protocol.request import ModelSpec
from .blueprint import Description
from .load import load_blueprint

_PACKAGES = (
    "transformers",
    "peft",
    "accelerate",
    "bitsandbytes",
    "gptqmodel",
    "optimum",
    "deepspeed",
    "flash-attn",
    "torchao",
)


def run(channel: Channel, message: Message) -> None:
    gpus = _gpus()
    fault = old_driver() or next(filter(None, map(missing_kernels, range(len(gpus)))), None)
    channel.send(
        "machine",
        versions=_versions(),
        gpus=gpus,
        gpu_fault=fault.message if fault else None,
        gpu_cure=fault.hint if fault else None,
        bf16=gpu_has_bf16(),
        threads=torch.get_num_threads(),
    )
    for model in message["models"]:
        channel.send("model", **asdict(_describe(ModelSpec.parse(model))))


def _describe(spec: ModelSpec) -> Description:
    try:
        return load_blueprint(spec).describe()
    except WorkerError as error:
        if error.kind == "input":  # Another machine may have the memory or package that this lacks.
            error.model = spec.id
        raise


def _versions() -> dict[str, str]:
    versions = {
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "cuda": torch.version.cuda,
        "rocm": torch.version.hip,
    }
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)  # Without importing it.
    return {name: version for name, version in versions.items() if version}


def _gpus() -> list[Message]:
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    gpus = [torch.cuda.get_device_properties(index) for index in range(count)]
    prefix = "" if torch.version.hip else "GPU-"  # As NVML spells it.
    return [
        {"name": gpu.name, "uuid": f"{prefix}{gpu.uuid}", "memory_bytes": gpu.total_memory}
        for gpu in gpus
    ]
