"""Imports the libraries that a request needs, ahead of it.

Nothing here may run a tensor operation, touch a device, use the network or run a model's own code.
"""

import contextlib
import gc
import importlib
import sys
from collections.abc import Iterator
from importlib.metadata import version
from importlib.util import resolve_name

from ..protocol.channel import Message
from ..protocol.errors import WorkerError, require
from ..protocol.request import ModelSpec, Trial

_OLDEST_TRANSFORMERS = (4, 57)

# What torch imports on first use. Versions differ, so one that is absent is passed over.
_LAZY_IN_A_STEP = ("torch._dynamo", "torch.utils.checkpoint")
_LAZY_IN_A_RANK = ("torch.distributed.nn",)


@contextlib.contextmanager
def long_lived() -> Iterator[None]:
    """Keeps the collector off modules: it slows imports, and makes children copy their pages."""
    before = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) != before:
            gc.freeze()
        gc.enable()


def import_stack() -> None:
    """What every request needs."""
    if resolve_name("..models.load", __package__) in sys.modules:
        return
    for package in ("torch", "transformers"):
        require(package, "measuring a model")
    found = version("transformers")
    if tuple(int(part) for part in found.split(".")[:2]) < _OLDEST_TRANSFORMERS:
        raise WorkerError(
            "missing-package",
            f"transformers {found} is too old; 4.57 or later is needed",
            f"run `{sys.executable} -m pip install --upgrade transformers`",
        )
    with long_lived():
        importlib.import_module("..machine.driver", __package__).hide_gpus_of_old_driver()
        for module in ("transformers.modeling_utils", "..models.load"):
            importlib.import_module(module, __package__)


def import_libraries(message: Message) -> None:
    """What this request needs. Best effort: the attempt meets any failure again, and reports it."""
    with long_lived(), contextlib.suppress(Exception):
        from ..models.load import import_architecture

        for model in message.get("models") or [message["model"]]:
            import_architecture(ModelSpec.parse(model))
        if "trial" in message:
            _import_for(Trial.parse(message["trial"]), message["device"], message["op"])


def _import_for(trial: Trial, device: str, operation: str) -> None:
    from ..training.methods import import_peft

    modules = list(_LAZY_IN_A_STEP)
    if trial.method != "full":
        import_peft()
        modules.append("peft.utils.transformers_weight_conversion")
        with contextlib.suppress(ImportError):  # peft's first call compiles a thousand patterns.
            from transformers.conversion_mapping import get_checkpoint_conversion_mapping

            get_checkpoint_conversion_mapping("")
    if trial.layout.is_distributed and operation != "trace":
        modules += _LAZY_IN_A_RANK
    if trial.layout.is_distributed:
        modules.append("..parallel.choose")
    if trial.layout.is_distributed and operation == "trace":
        modules.append("torch.testing._internal.distributed.fake_pg")
    if trial.optimizer == "adafactor":
        modules.append("transformers.optimization")
    # bitsandbytes asks the GPU what it is when imported, so there each attempt does it itself.
    is_quantised = trial.method == "qlora" or trial.optimizer == "adamw-8bit"
    if is_quantised and device == "cpu" and operation == "measure":
        modules.append("bitsandbytes")
    for module in modules:
        with contextlib.suppress(ImportError):
            importlib.import_module(module, __package__)
