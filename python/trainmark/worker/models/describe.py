"""The `describe` request: the machine, and the facts of each model. Makes no weights."""

import contextlib
import platform
from dataclasses import asdict, replace
from importlib import metadata

import torch

from ..machine.device import gpu_count, gpu_has_bf16
from ..machine.driver import missing_kernels, old_driver
from ..protocol.channel import Channel, Message
from ..protocol.errors import WorkerError
from ..protocol.request import ModelSpec, Trial
from .blueprint import Blueprint, Description
from .load import TransformersModel, load_blueprint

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
    "timm",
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
        return _with_media(load_blueprint(spec))
    except WorkerError as error:
        if error.kind == "input":  # Another machine may have the memory or package that this lacks.
            error.model = spec.id
        raise


def _with_media(blueprint: Blueprint) -> Description:
    """The description, with only the media that the model is fed, and the tokens they take."""
    description = blueprint.describe()
    if not isinstance(blueprint, TransformersModel) or not description.has_tokens:
        return description
    try:
        media = blueprint.media(Trial())
    except WorkerError:  # Each trial meets it again, and other sizes may work.
        return description
    if "image" not in media.by_kind:
        description = replace(description, has_images=False, image_size=None)
    if "audio" not in media.by_kind:
        description = replace(description, audio_seconds=None)
    return replace(description, media_tokens=media.tokens or None)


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
    gpus = [torch.cuda.get_device_properties(index) for index in range(gpu_count())]
    prefix = "" if torch.version.hip else "GPU-"  # As NVML spells it.
    return [
        {"name": gpu.name, "uuid": f"{prefix}{gpu.uuid}", "memory_bytes": gpu.total_memory}
        for gpu in gpus
    ]
