"""What a layout's name means on a number of devices. Imports nothing heavy."""

import re
from dataclasses import dataclass

from .errors import WorkerError
from .request import Trial

_NAME = re.compile(r"(ddp|fsdp|zero[123])|(?:(ddp|fsdp)\+)?tp([1-9]\d*)")


@dataclass(frozen=True)
class Degrees:
    """Neighbouring ranks form a tensor-parallel group, since they have the fastest links."""

    scheme: str | None  # How replicas share their work: `ddp`, `fsdp`, `zero1`…
    replicas: int
    tensor: int

    @property
    def is_deepspeed(self) -> bool:
        return (self.scheme or "").startswith("zero")


def degrees_of(trial: Trial) -> Degrees | None:
    """None for one device without torch.distributed."""
    if trial.devices == 1 and trial.parallel in ("none", "auto"):
        return None
    if name := _NAME.fullmatch(trial.parallel):
        scheme, tensor = name[1] or name[2], int(name[3] or 1)
        replicas, spare = divmod(trial.devices, tensor)
        if not spare and (scheme or replicas == 1):
            return Degrees(scheme, replicas, tensor)
    raise WorkerError(
        "unsupported",
        f"the layout {trial.parallel} does not run on {trial.devices} devices",
        "use --parallel auto",
    )
